#include <gtest/gtest.h>

#include <array>
#include <set>
#include <tuple>

#include "formats/gguf_writer.h"
#include "models/checkpoints.h"
#include "models/import/transforms.h"
#include "models/quantize.h"
#include "support/deferring_backend.h"
#include "support/temporary_folder.h"

namespace benthic {
namespace {

constexpr double kDenseBound = 1e-5;
constexpr double kOtherBound = 1e-4;
// What a fault must reach for a fixture to count as seeing it.
constexpr double kClearlyWrong = 10 * kOtherBound;

class EveryFixture : public testing::TestWithParam<std::string> {
 protected:
  double bound() const {
    const std::string architecture = import_fixture(GetParam()).metadata.text("general.architecture");
    return std::set<std::string>{"llama", "qwen2", "qwen3"}.contains(architecture) ? kDenseBound : kOtherBound;
  }

  Checkpoint as_gguf(std::string_view recipe) const {
    write_gguf(quantized_model(import_fixture(GetParam()), find_recipe(recipe)), folder_ / "model.gguf");
    return open_checkpoint(folder_ / "model.gguf");
  }

  // The figure goes into GoogleTest's XML or JSON report.
  double measured(const Checkpoint& checkpoint, const ModelOptions& options = {}) const {
    const double value = divergence(checkpoint, GetParam(), options);
    RecordProperty("mean_kl", fmt::format("{:.1e}", value));
    return value;
  }

  TemporaryFolder folder_;
};

TEST_P(EveryFixture, AgreesWithTransformersFromSafetensors) { EXPECT_LT(measured(open_fixture(GetParam())), bound()); }

TEST_P(EveryFixture, AgreesWithTransformersFromGguf) { EXPECT_LT(measured(as_gguf("F32")), bound()); }

TEST_P(EveryFixture, AgreesWithTransformersWhenEveryOpIsDeferred) {
  DeferringBackend backend(make_cpu_backend({.threads = 1}));
  const std::unique_ptr<Model> model = load_model(open_fixture(GetParam()), backend);
  const ExpectedLogits expected = expected_logits(GetParam());
  EXPECT_LT(mean_divergence(expected, all_logits(*model, backend, expected.tokens, 37)), bound());
}

// As llama.cpp's converter writes it with --fuse-qkv.
TEST_P(EveryFixture, AgreesWithTransformersWithQueriesKeysAndValuesFused) {
  const Checkpoint apart = import_fixture(GetParam());
  Checkpoint checkpoint = apart;
  for (const Tensor& query : apart.tensors) {
    const size_t letter = query.name.find("attn_q.");
    if (letter == std::string::npos) continue;
    const auto name = [&](const char* part) { return std::string(query.name).replace(letter, 6, part); };
    const bool is_bias = query.shape.size() == 1;
    std::vector<Tensor> parts;
    int64_t rows = 0;
    for (const char* part : {"attn_q", "attn_k", "attn_v"}) {
      const Tensor& tensor = apart.tensor(name(part));
      rows += parts.emplace_back(is_bias ? reshaped(tensor, {1, tensor.columns()}) : tensor).rows();
      checkpoint = with_tensor(checkpoint, tensor.name, {});
    }
    const Tensor fused = join_rows(parts, {parts[0].columns(), rows});
    checkpoint = with_tensor(checkpoint, name("attn_qkv"), is_bias ? reshaped(fused, {rows}) : fused);
  }
  ASSERT_LT(checkpoint.tensors.size(), apart.tensors.size());
  EXPECT_LT(measured(checkpoint), bound());
}

// Unrelated predictions would be about 2 apart.
TEST_P(EveryFixture, StaysCloseWithEightBitWeightsAndKv) {
  EXPECT_LT(measured(as_gguf("Q8_0"), {.kv_type = KvType::q8_0}), 0.1);
}

TEST_P(EveryFixture, GivesTheSameBitsWhicheverRowsAreAskedFor) {
  constexpr int kSequences = 4;
  constexpr int kLength = 200;
  DeferringBackend backend(make_cpu_backend({.threads = 1}));
  const std::unique_ptr<Model> model = load_model(open_fixture(GetParam()), backend);
  const int vocabulary = model->facts().vocabulary_size;
  const std::vector<Token> source = expected_logits(GetParam()).tokens;
  const auto tokens_of = [&](int sequence) { return std::span(source).subspan(sequence, kLength); };
  std::vector<std::vector<float>> alone(kSequences);
  for (int sequence = 0; sequence < kSequences; ++sequence) {
    alone[sequence] = all_logits(*model, backend, tokens_of(sequence));
  }

  uint64_t counter = 0;
  const auto draw = [&](int bound) { return static_cast<int>(mix_bits(++counter) % bound); };
  ModelRunner runner(*model, backend, kLength, kSequences);
  std::vector<int> done(kSequences);
  for (int step = 0; *std::ranges::min_element(done) < kLength; ++step) {
    std::vector<StepRun> runs;
    std::vector<float> wanted;
    for (int sequence = 0; sequence < kSequences; ++sequence) {
      const int count = std::min(1 + draw(24), kLength - done[sequence]);
      if (count == 0) continue;
      const std::array<int, 5> choices{0, 1, count, count - 1, draw(count)};
      const int outputs = step % 5 == 0 ? 0 : choices[draw(5)];
      runs.push_back(runner.run(sequence, tokens_of(sequence), done[sequence], count, outputs));
      done[sequence] += count;
      const float* end = alone[sequence].data() + static_cast<size_t>(done[sequence]) * vocabulary;
      wanted.insert(wanted.end(), end - static_cast<size_t>(outputs) * vocabulary, end);
    }
    const bool is_tentative = step % 3 == 1;
    runs.back().run.tentative = is_tentative;
    ASSERT_TRUE(runner.step(runs) == wanted) << "step " << step;
    std::vector<int> kept;
    for (const StepRun& part : runs) kept.push_back(part.run.count);
    if (is_tentative) backend.commit(kept);
  }
}

INSTANTIATE_TEST_SUITE_P(Families, EveryFixture, testing::ValuesIn(model_fixture_names()),
                         [](const auto& fixture) { return as_test_name(fixture.param); });

TEST(Families, EachHasAFixture) {
  std::set<std::string> covered;
  for (const std::string& name : model_fixture_names()) {
    covered.insert(import_fixture(name).metadata.text("general.architecture"));
  }
  for (const FamilyNames& family : list_families()) {
    EXPECT_TRUE(covered.contains(std::string(family.architecture))) << family.architecture;
  }
}

TEST(Fixtures, FailWhenASettingIsSlightlyWrong) {
  const std::vector<std::tuple<std::string, std::string, Value>> faults{
      {"mistral", "llama.attention.sliding_window", 73},
      {"mistral", "llama.attention.sliding_window", 71},
      {"gemma3", "gemma3.attention.sliding_window", 49},
      {"gemma3", "gemma3.attention.sliding_window", 47},
      {"gemma3", "gemma3.attention.sliding_window_pattern", 7},
      {"gemma3", "gemma3.rope.scaling.factor", 7.0},
      {"gemma3-wrapped", "gemma3.rope.freq_base_swa", 12000.0},
      {"llama", "llama.rope.freq_base", 10500.0},
      {"llama", "llama.attention.layer_norm_rms_epsilon", 1e-6},
      {"qwen3-yarn", "qwen3.rope.scaling.original_context_length", 2048},
      {"qwen3moe", "qwen3moe.expert_used_count", 4},
      {"qwen3moe", "qwen3moe.expert_weights_norm", false},
  };
  for (const auto& [fixture, key, value] : faults) {
    EXPECT_GT(divergence(with_key(import_fixture(fixture), key, value), fixture), kClearlyWrong) << key;
  }
  EXPECT_GT(divergence(with_tensor(import_fixture("llama3"), "rope_freqs.weight", {}), "llama3"), kClearlyWrong);
}

// Each pair of fixtures has the same weights.
TEST(RopeOverrides, TurnAModelIntoItsScaledOrUnscaledTwin) {
  const auto with = [](std::string_view file, const RopeOverrides& rope, std::string_view twin) {
    return divergence(open_fixture(file), twin, {.rope = rope});
  };
  EXPECT_GT(with("llama", {}, "llama-linear"), kClearlyWrong);
  EXPECT_LT(with("llama", {.factor = 2}, "llama-linear"), kDenseBound);
  EXPECT_LT(with("llama-linear", {.scaling = RopeScaling::none}, "llama"), kDenseBound);
  EXPECT_GT(with("qwen3", {}, "qwen3-yarn"), kClearlyWrong);
  EXPECT_LT(with("qwen3", {.scaling = RopeScaling::yarn, .factor = 4, .original_context = 1024}, "qwen3-yarn"),
            kDenseBound);
  EXPECT_LT(with("qwen3-yarn", {.scaling = RopeScaling::none}, "qwen3"), kDenseBound);
  const Checkpoint wrong_base = with_key(import_fixture("qwen3"), "qwen3.rope.freq_base", 500.0);
  EXPECT_LT(divergence(wrong_base, "qwen3", {.rope = {.base = 50000}}), kDenseBound);
}

// Twice the queries and half the scale leave the scores as they were.
TEST(Gemma3, TakesItsAttentionScaleFromTheConfig) {
  const Checkpoint source = open_fixture("gemma3");
  Checkpoint checkpoint = with_key(source, "query_pre_attn_scalar", 128);
  for (const Tensor& tensor : source.tensors) {
    if (!tensor.name.ends_with("q_norm.weight")) continue;
    checkpoint = with_tensor(checkpoint, tensor.name, map_values(tensor, [](float weight) { return 2 * weight + 1; }));
  }
  EXPECT_LT(divergence(checkpoint, "gemma3"), kOtherBound);
}

TEST(Experts, RunFromAGgufWithGateAndUpFused) {
  const Checkpoint source = open_fixture("qwen3moe-fused");
  Checkpoint checkpoint = import_checkpoint(source);
  for (const int layer : {0, 1}) {
    const Tensor& fused = source.tensor(fmt::format("model.layers.{}.mlp.experts.gate_up_proj", layer));
    checkpoint = with_tensor(checkpoint, fmt::format("blk.{}.ffn_gate_up_exps.weight", layer), fused);
    checkpoint = with_tensor(checkpoint, fmt::format("blk.{}.ffn_gate_exps.weight", layer), {});
    checkpoint = with_tensor(checkpoint, fmt::format("blk.{}.ffn_up_exps.weight", layer), {});
  }
  EXPECT_LT(divergence(checkpoint, "qwen3moe-fused"), kOtherBound);
}

}  // namespace
}  // namespace benthic
