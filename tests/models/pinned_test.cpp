// Stored state is reused by later builds, so no change may move a bit of the logits without raising kNumericsVersion.
// That these logits are right is numeric_test.cpp's business.

#include <gtest/gtest.h>

#include <fstream>

#include "base/hash.h"
#include "models/checkpoints.h"

namespace benthic {
namespace {

// Into a second page, and beyond every fixture's window.
constexpr int kLength = 150;

// The first digits.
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
  const std::string path = fmt::format("fixtures/pinned/{}.txt", fixture);
  std::string pinned;
  std::getline(std::ifstream(path), pinned);
  for (const std::string& isa : usable_isas()) {
    const std::string found =
        fmt::format("numerics {}: f16 {}, q8_0 {}", kNumericsVersion, logits_hash(fixture, isa, KvType::f16),
                    logits_hash(fixture, isa, KvType::q8_0));
    EXPECT_EQ(found, pinned) << isa << ", against tests/" << path;
  }
}

INSTANTIATE_TEST_SUITE_P(Numerics, PinnedLogits, testing::ValuesIn(model_fixture_names()),
                         [](const auto& fixture) { return as_test_name(fixture.param); });

}  // namespace
}  // namespace benthic
