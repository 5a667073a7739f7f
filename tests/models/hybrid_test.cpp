#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <tuple>

#include "models/checkpoints.h"
#include "models/import/transforms.h"
#include "models/quantize.h"
#include "support/errors.h"

namespace benthic {
namespace {

using testing::HasSubstr;

constexpr double kBound = 1e-4;
constexpr double kClearlyWrong = 10 * kBound;

TEST(Qwen4ExpFixtures, FailWithDenseAttentionOrABudgetOneBlockOff) {
  for (const char* fixture : {"qwen4exp", "qwen4exp-wrapped"}) {
    constexpr std::string_view kKey = "qwen4exp.attention.indexer.top_k";
    const Checkpoint checkpoint = import_fixture(fixture);
    const int64_t budget = checkpoint.metadata.integer(kKey);
    EXPECT_GT(std::ssize(expected_logits(fixture).tokens), 5 * budget);
    for (const int64_t wrong : {int64_t{4096}, budget + 4, budget - 4}) {
      EXPECT_GT(divergence(with_key(checkpoint, kKey, wrong), fixture), kClearlyWrong) << fixture << " " << wrong;
    }
  }
}

// Each step computes one token. Only the n-gram embedding reads the earlier ones from the array.
TEST(Qwen4ExpFixtures, FailWithAWrongPreviousToken) {
  const std::unique_ptr<Model> model = load_model(open_fixture("qwen4exp"), test_backend());
  const ExpectedLogits expected = expected_logits("qwen4exp");
  const int length = static_cast<int>(expected.tokens.size());
  const auto with_wrong_token = [&](int back) {
    ModelRunner runner(*model, test_backend(), length);
    std::vector<float> logits;
    for (int index = 0; index < length; ++index) {
      std::vector<Token> tokens = expected.tokens;
      if (index >= back) tokens[index - back] ^= 1;
      for (const float logit : runner.step({runner.run(0, tokens, index, 1, 1)})) logits.push_back(logit);
    }
    return mean_divergence(expected, logits);
  };
  EXPECT_GT(with_wrong_token(1), kClearlyWrong);
  EXPECT_GT(with_wrong_token(2), kClearlyWrong);
  EXPECT_LT(with_wrong_token(3), kBound);
}

TEST(Qwen4ExpFixtures, FailIfTheResetTokenIsIgnored) {
  EXPECT_GT(divergence(with_key(import_fixture("qwen4exp"), "qwen4exp.ple.eos_token_id", 1), "qwen4exp"),
            kClearlyWrong);
}

TEST(Qwen4Exp, WithoutAnIndexerAttendsAsWithABudgetThatCoversEverything) {
  const Checkpoint sparse = with_key(import_fixture("qwen4exp"), "qwen4exp.attention.indexer.top_k", 4096);
  Checkpoint dense = with_key(sparse, "qwen4exp.attention.compress_ratios", std::vector<int32_t>(3));
  for (const Tensor& tensor : sparse.tensors) {
    if (tensor.name.find("indexer") != std::string::npos) dense = with_tensor(dense, tensor.name, {});
  }
  ExpectedLogits expected = expected_logits("qwen4exp");
  expected.logits = all_logits(*load_model(sparse, test_backend()), test_backend(), expected.tokens);
  EXPECT_LT(mean_divergence(expected, all_logits(*load_model(dense, test_backend()), test_backend(), expected.tokens)),
            1e-7);
}

// As llama.cpp's converter writes them.
TEST(HybridFamilies, RunFromAGgufWithProjectionsJoined) {
  const std::vector<std::tuple<std::string, std::string, std::string>> joins{
      {"attn_qkv_gate", "attn_qkv", "attn_gate"},
      {"ssm_beta_alpha", "ssm_beta", "ssm_alpha"},
      {"hc_attn_down_inject", "hc_attn_down", "hc_attn_inject"},
      {"hc_ffn_down_inject", "hc_ffn_down", "hc_ffn_inject"},
  };
  Checkpoint checkpoint = import_fixture("qwen4exp");
  for (const auto& [joined, first, second] : joins) {
    const Tensor top = checkpoint.tensor("blk.1." + first + ".weight");
    const Tensor bottom = checkpoint.tensor("blk.1." + second + ".weight");
    checkpoint = with_tensor(with_tensor(checkpoint, top.name, {}), bottom.name, {});
    checkpoint = with_tensor(checkpoint, "blk.1." + joined + ".weight",
                             join_rows({top, bottom}, {top.columns(), top.rows() + bottom.rows()}));
  }
  EXPECT_LT(divergence(checkpoint, "qwen4exp"), kBound);
}

TEST(HybridFamilies, SkipAPredictionLayerInsideTheGguf) {
  Checkpoint checkpoint = import_fixture("qwen35");
  checkpoint = with_key(with_key(checkpoint, "qwen35.block_count", 5), "qwen35.nextn_predict_layers", 1);
  checkpoint = with_tensor(checkpoint, "blk.4.nextn.enorm.weight", checkpoint.tensor("output_norm.weight"));
  checkpoint = with_tensor(checkpoint, "blk.4.attn_q.weight", checkpoint.tensor("blk.3.attn_q.weight"));
  EXPECT_LT(divergence(checkpoint, "qwen35"), kBound);
}

TEST(Qwen4Exp, WritesTheWrappersPictureTokenAndResetsOnTheFirstEndToken) {
  const Checkpoint source = with_key(open_fixture("qwen4exp-wrapped"), "text_config.eos_token_id", std::vector{7, 2});
  const Metadata written = import_checkpoint(source).metadata;
  EXPECT_EQ(written.integer("qwen4exp.ple.image_token_id"), 287);
  EXPECT_EQ(written.integer("qwen4exp.ple.eos_token_id"), 7);
}

TEST(HybridFamilies, AcceptEveryNameOfTheSparseLayerType) {
  for (const std::string type : {"full_attention", "qwen_sparse_attention", "indexed_attention"}) {
    const std::vector<std::string> types{"linear_attention", "linear_attention", type};
    const Checkpoint imported = import_checkpoint(with_key(open_fixture("qwen4exp"), "layer_types", types));
    EXPECT_THAT(imported.metadata.integers("qwen4exp.attention.compress_ratios"), testing::ElementsAre(0, 0, 4));
  }
}

std::string refusal(const Checkpoint& checkpoint) {
  return error_of([&] { plan_model(checkpoint, test_backend()); });
}

// The converter once copied in_proj_qkvz as it was. Rows are quantised one by one, so their order changes no bit.
TEST(Qwen3Next, RunsFromAGgufWithTheInputProjectionsGrouped) {
  const Checkpoint source = open_fixture("qwen3next");
  const Checkpoint apart = import_checkpoint(source);
  const Tensor& grouped = source.tensor("model.layers.1.linear_attn.in_proj_qkvz.weight");
  const Checkpoint twice = with_tensor(apart, "blk.1.ssm_in.weight", grouped);
  const Checkpoint legacy = with_tensor(with_tensor(twice, "blk.1.attn_qkv.weight", {}), "blk.1.attn_gate.weight", {});
  EXPECT_LT(divergence(legacy, "qwen3next"), kBound);
  const auto rounded = [](const Checkpoint& model) { return quantized_model(model, find_recipe("Q8_0")); };
  EXPECT_EQ(divergence(rounded(legacy), "qwen3next"), divergence(rounded(apart), "qwen3next"));
  EXPECT_THAT(refusal(twice), HasSubstr("blk.1.attn_qkv.weight is there both alone and as part of another"));
  EXPECT_THAT(refusal(with_tensor(legacy, "blk.1.ssm_in.weight", slice_rows(grouped, 0, 32))), HasSubstr("ssm_in"));
}

// Its vocabulary has the tokens for images, so the sections would make it look for an encoder.
TEST(Qwen3Next, HasNoRopeSections) {
  EXPECT_FALSE(import_fixture("qwen3next").metadata.contains("qwen3next.rope.dimension_sections"));
}

TEST(HybridFamilies, KeepTheirFragileTensorsWhenQuantised) {
  const std::vector<std::tuple<std::string, std::string, TensorType>> expected{
      {"qwen3next", "blk.0.ssm_ba.weight", TensorType::f32},
      {"qwen3next", "blk.0.ssm_out.weight", TensorType::q4_0},
      {"qwen4exp", "blk.0.hc_attn_inject.weight", TensorType::f32},
      {"qwen4exp", "blk.2.indexer.k_proj.weight", TensorType::bf16},
      {"qwen4exp", "output_hc_up.weight", TensorType::q8_0},
  };
  for (const auto& [fixture, name, type] : expected) {
    EXPECT_EQ(quantized_model(import_fixture(fixture), find_recipe("Q4_0")).tensor(name).type, type) << name;
  }
}

TEST(HybridFamilies, NameAGgufKeyThatIsWrong) {
  const std::vector<std::pair<std::string, Value>> faults{
      {"ssm.group_count", 3},
      {"ssm.inner_size", 96},
      {"ssm.conv_kernel", 0},
      {"attention.recurrent_layers", std::vector{true, true}},
      {"attention.compress_ratios", std::vector{0, 0}},
      {"attention.compress_ratios", std::vector{0, 0, -4}},
      {"attention.compress_ratios", std::vector{0, 0, 0}},
      {"attention.indexer.top_k", 62},
      {"rope.dimension_count", 32},
      {"hyper_connection.count", 0},
      {"ple.layers", std::vector{3}},
      {"ple.layers", std::vector{0, 1}},
      {"ple.ngram_size", 1},
      {"ple.layer_multipliers", std::vector{3, 5}},
      {"ple.head_vocab_sizes", std::vector{53, 0, 61, 67}},
      {"ple.head_offsets", std::vector{0, 53, 112, 1000}},
  };
  const Checkpoint checkpoint = import_fixture("qwen4exp");
  for (const auto& [key, value] : faults) {
    EXPECT_THAT(refusal(with_key(checkpoint, "qwen4exp." + key, value)), HasSubstr(key));
  }
}

TEST(HybridFamilies, NameAConfigKeyThatIsWrong) {
  const std::vector<std::pair<std::string, Value>> faults{
      {"layer_types", std::vector<std::string>{"linear_attention"}},
      {"layer_types", std::vector<std::string>{"linear_attention", "mamba", "full_attention"}},
      {"linear_value_head_dim", 64},
      {"output_gate_type", "silu"},
      {"indexer_kv_heads", 2},
      {"ple_layer_ids", std::vector{0}},
      {"ple_embed_dim", 66},
      {"eos_token_id", -1},
  };
  const Checkpoint checkpoint = open_fixture("qwen4exp");
  for (const auto& [key, value] : faults) EXPECT_THAT(refusal(with_key(checkpoint, key, value)), HasSubstr(key));
  EXPECT_THAT(refusal(with_key(checkpoint, "split_ngram_parts", 5)), HasSubstr("ngram_embedding.shard_4.weight"));
}

}  // namespace
}  // namespace benthic
