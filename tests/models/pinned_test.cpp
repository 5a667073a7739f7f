// Stored state is reused by later builds, so no change may move a bit of the logits without raising kNumericsVersion.
// That these logits are right is numeric_test.cpp's business.

#include <gtest/gtest.h>

#include <map>

#include "base/hash.h"
#include "models/checkpoints.h"

namespace benthic {
namespace {

static_assert(kNumericsVersion == 1, "a new version needs new hashes");

// Into a second page, and beyond every fixture's window.
constexpr int kLength = 150;

// The first digits of the hashes with f16 KV, and with 8-bit KV.
const std::map<std::string, std::string> kPinned{
    {"gemma3", "927f4d3c35a4 e9cce9cc8d81"},     {"gemma3-wrapped", "98105c020852 b8dd5fcb3041"},
    {"llama", "4d8dcbf158ee 90027205b1ce"},      {"llama-linear", "243ca68258e1 78fe4c0f43a5"},
    {"llama3", "ee386f89a914 be064cf71121"},     {"mistral", "257bf325f2c3 9794098ff93d"},
    {"qwen2", "d4796562976b f9205c4a0fe3"},      {"qwen3", "0fb3d0fb586d 9adab8185d36"},
    {"qwen3-yarn", "cd701a03ba0d 7fce13ecb7df"}, {"qwen35", "fd511973c294 e9aeeaea84ee"},
    {"qwen35moe", "4ee64efddc44 d8affd77561c"},  {"qwen35moe-wrapped", "abcd4001f27f 2466fbee1d81"},
    {"qwen3moe", "cf311e5e960a 1c26d35056fa"},   {"qwen3moe-fused", "ee8fe72798e3 19605d4352f9"},
    {"qwen3vl", "eeceae3a2a58 8d7f84947173"},    {"qwen3vlmoe", "b5e6cf902f79 632f76ce897c"},
    {"qwen4exp", "f476e3f43f8f 4de71b35bc20"},   {"qwen4exp-wrapped", "cfdf2e66f912 1ae5fcd02a59"},
};

std::string logits_hash(const std::string& fixture, const std::string& isa, KvType kv_type) {
  const std::unique_ptr<Backend> backend = make_cpu_backend({.threads = 1, .isa = isa});
  const std::unique_ptr<Model> model = load_model(open_fixture(fixture), *backend, {.kv_type = kv_type});
  const std::vector<Token> tokens = expected_logits(fixture).tokens;
  const std::vector<float> logits = all_logits(*model, *backend, std::span(tokens).first(kLength));
  return hash_bytes(std::as_bytes(std::span(logits))).hex().substr(0, 12);
}

class PinnedLogits : public testing::TestWithParam<std::string> {};

TEST_P(PinnedLogits, AreTheSameWithEveryTable) {
  const std::string& fixture = GetParam();
  const std::string pinned = kPinned.contains(fixture) ? kPinned.at(fixture) : "none";
  for (const std::string& isa : usable_isas()) {
    EXPECT_EQ(logits_hash(fixture, isa, KvType::f16) + " " + logits_hash(fixture, isa, KvType::q8_0), pinned) << isa;
  }
}

INSTANTIATE_TEST_SUITE_P(Numerics, PinnedLogits, testing::ValuesIn(model_fixture_names()),
                         [](const auto& fixture) { return as_test_name(fixture.param); });

}  // namespace
}  // namespace benthic
