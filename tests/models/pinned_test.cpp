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
    {"gemma3", "927f4d3c35a4 46718a1a95ac"},
    {"gemma3-wrapped", "98105c020852 0a7b3ebb1bf6"},
    {"llama", "4d8dcbf158ee a5a06b9ea44c"},
    {"llama-linear", "243ca68258e1 d0ef50baa1f2"},
    {"llama3", "ee386f89a914 2c4c5f036213"},
    {"mistral", "257bf325f2c3 836452aa498e"},
    {"qwen2", "d4796562976b e1a398039a6c"},
    {"qwen3", "0fb3d0fb586d f7f31f71f3b3"},
    {"qwen3-yarn", "cd701a03ba0d fda582a2b13e"},
    {"qwen35", "94e011edbbe1 fc5f7d94ea12"},
    {"qwen35moe", "4ee64efddc44 aba06b4280d8"},
    {"qwen3moe", "cf311e5e960a 8984d98b068c"},
    {"qwen3moe-fused", "ee8fe72798e3 1b9cef4c06a8"},
    {"qwen4exp", "f476e3f43f8f 4de71b35bc20"},
    {"qwen4exp-wrapped", "29c9880458d9 a693c3cb0137"},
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
