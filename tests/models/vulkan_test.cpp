// Every family on the Vulkan back end, beside the CPU.

#include <array>

#include "formats/recipe.h"
#include "models/checkpoints.h"
#include "models/vision/encoder.h"
#include "models/vision/import.h"
#include "support/backends.h"
#include "support/sparse_reference.h"

namespace benthic {
namespace {

class VulkanFixture : public OnVulkan, public testing::WithParamInterface<std::string> {
 protected:
  std::vector<float> logits_on(Backend& backend, const Checkpoint& checkpoint, const ModelOptions& options = {}) const {
    return all_logits(*load_model(checkpoint, backend, options), backend, expected_.tokens, 128);
  }

  // The figure goes into GoogleTest's XML or JSON report.
  double divergence_from(const std::vector<float>& wanted, const std::vector<float>& found, const char* name) const {
    const double value = mean_divergence({expected_.tokens, expected_.vocabulary_size, wanted}, found);
    RecordProperty(name, fmt::format("{:.2e}", value));
    return value;
  }

  static Backend& device() { return *open_backend({BackendKind::vulkan}); }

  const ExpectedLogits expected_ = expected_logits(GetParam());
};

TEST_P(VulkanFixture, AgreesWithTheCpuOnFloatWeights) {
  const Checkpoint checkpoint = open_fixture(GetParam());
  EXPECT_LT(divergence_from(logits_on(test_backend(), checkpoint), logits_on(device(), checkpoint), "mean_kl"), 1e-4);
}

// Rounding sends a few tokens to other experts or blocks, on either back end, so the two divergences scatter.
TEST_P(VulkanFixture, IsAsCloseToTheFloatModelAsTheCpuWithEightBitWeightsAndKv) {
  const std::vector<float> exact = logits_on(test_backend(), open_fixture(GetParam()));
  const Checkpoint checkpoint = quantized(import_fixture(GetParam()), find_recipe("Q8_0"));
  const ModelOptions options{.kv_type = KvType::q8_0};
  const double on_cpu = divergence_from(exact, logits_on(test_backend(), checkpoint, options), "cpu_kl");
  EXPECT_LT(divergence_from(exact, logits_on(device(), checkpoint, options), "vulkan_kl"), 1.25 * on_cpu);
}

TEST_P(VulkanFixture, GivesTheSameBitsAloneInABatchAndAfterARollback) {
  constexpr int kLength = 140;
  const std::unique_ptr<Model> model = load_model(open_fixture(GetParam()), device());
  const size_t vocabulary = model->facts().vocabulary_size;
  const std::span<const Token> tokens = std::span(expected_.tokens).first(kLength);
  const std::span<const Token> others = std::span(expected_.tokens).last(kLength);
  const std::vector<float> alone = all_logits(*model, device(), tokens, kLength);

  ModelRunner runner(*model, device(), kLength, 2);
  int done = 0;
  // Each step computes `count` tokens and keeps `kept`.
  for (const auto& [count, kept] : std::array<std::pair<int, int>, 5>{{{70, 70}, {57, 57}, {1, 1}, {8, 3}, {1, 1}}}) {
    std::vector<StepRun> runs{runner.run(1, tokens, done, count, count)};
    runs[0].run.tentative = kept < count;
    if (count > 1) runs.insert(runs.begin(), runner.run(0, others, done == 0 ? 0 : done == 70 ? 8 : 16, 8, 0));
    ASSERT_TRUE(std::ranges::equal(runner.step(runs), std::span(alone).subspan(done * vocabulary, count * vocabulary)))
        << "from token " << done;
    if (kept < count) device().commit(std::array{8, kept});
    done += kept;
  }
}

INSTANTIATE_TEST_SUITE_P(Families, VulkanFixture, testing::ValuesIn(model_fixture_names()),
                         [](const auto& fixture) { return as_test_name(fixture.param); });

// 288 patches, so that attention has three spans and the encoder several pieces.
TEST_F(OnVulkan, EveryVisionEncoderAgreesWithTheCpu) {
  int encoders = 0;
  for (const std::string& name : model_fixture_names()) {
    const std::optional<Checkpoint> projector = import_projector(open_fixture(name), Metadata());
    if (!projector) continue;
    const auto encode = [&](Backend& backend) {
      VisionEncoder encoder(*projector, backend);
      const int side = encoder.settings().token_pixels();
      std::vector<uint8_t> rgb(size_t{9} * 8 * side * side * 3);
      for (size_t at = 0; at < rgb.size(); ++at) rgb[at] = static_cast<uint8_t>(mix_bits(at));
      ImageEncoding encoding(encoder, rgb, 9);
      while (!encoding.finished()) encoding.advance();
      return encoding.result();
    };
    const std::vector<float> expected = encode(test_backend());
    const std::vector<float> found = encode(*open_backend({BackendKind::vulkan}));
    EXPECT_LT(reference::relative_error(found, std::vector<double>(expected.begin(), expected.end())), 1e-3) << name;
    ++encoders;
  }
  EXPECT_GE(encoders, 5);
}

}  // namespace
}  // namespace benthic
