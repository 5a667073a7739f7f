#include <gmock/gmock.h>

#include <cmath>
#include <tuple>

#include "models/checkpoints.h"
#include "models/scratch.h"
#include "support/deferring_backend.h"
#include "support/errors.h"

namespace benthic {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string planning_error(const Checkpoint& checkpoint, const ModelOptions& options = {}) {
  return error_of([&] { plan_model(checkpoint, test_backend(), options); });
}

std::string support_error(const Checkpoint& checkpoint) {
  return error_of([&] { check_supported(checkpoint); });
}

Checkpoint without_tensors(Checkpoint checkpoint) {
  checkpoint.tensors = {};
  checkpoint.constants = {};
  return checkpoint;
}

TEST(Plan, ReadsNoWeightAndEqualsWhatIsLoaded) {
  for (const std::string& name : model_fixture_names()) {
    SCOPED_TRACE(name);
    const Checkpoint checkpoint = open_fixture(name);
    const std::unique_ptr<Model> model = load_model(checkpoint, test_backend());
    const ModelPlan plan = plan_model(unreadable(checkpoint), test_backend());
    EXPECT_EQ(plan.facts.weight_bytes, model->facts().weight_bytes);
    EXPECT_EQ(plan.layout.slot_bytes, model->layout().slot_bytes);
    EXPECT_EQ(plan.layout.groups.back().page_bytes, model->layout().groups.back().page_bytes);
  }
}

TEST(Plan, CountsOnlyTheExpertsThatATokenUses) {
  // Two layers: hidden size 64, 4 and 2 heads of 32, 3 of 8 experts of width 32, 288 tokens.
  constexpr int kAttention = 64 * (128 + 64 + 64 + 128);
  constexpr int kExpert = 3 * 64 * 32;
  constexpr int kRoutersAndNorms = 2 * (8 * 64 + 64 + 64 + 32 + 32) + 64;
  constexpr int kTable = 288 * 64;
  const ModelPlan plan = plan_model(open_fixture("qwen3moe"), test_backend());
  EXPECT_EQ(plan.facts.parameters, 2 * (kAttention + 8 * kExpert + kTable) + kRoutersAndNorms);
  EXPECT_EQ(plan.facts.weight_bytes, 2 * 2 * (kAttention + 8 * kExpert + kTable) + 4 * kRoutersAndNorms);
  EXPECT_EQ(plan.facts.bytes_per_token, 2 * (2 * (kAttention + 3 * kExpert) + kTable + 64) + 4 * kRoutersAndNorms);
  EXPECT_GE(plan.resident_bytes, plan.facts.weight_bytes - 2 * kTable);
}

TEST(Plan, GroupsLayersByTheirWindow) {
  constexpr size_t kLayerBytes = size_t{kPageTokens} * 2 * 2 * 32 * sizeof(uint16_t);
  const StateLayout layout = plan_model(open_fixture("gemma3"), test_backend()).layout;
  ASSERT_EQ(layout.groups.size(), 2);
  EXPECT_EQ(layout.groups[0].window, 48);
  EXPECT_EQ(layout.groups[0].page_bytes, 6 * kLayerBytes);
  EXPECT_EQ(layout.groups[1].window, 0);
  EXPECT_EQ(layout.groups[1].page_bytes, kLayerBytes);
  ASSERT_EQ(layout.kv_stores.size(), 7);
  EXPECT_EQ(layout.kv_stores[5].group, 1);
  EXPECT_EQ(layout.kv_stores[6].offset, 5 * kLayerBytes);
  EXPECT_EQ(layout.kv_stores[0].page_bytes, 6 * kLayerBytes);
}

TEST(Plan, CountsTheContextThatYarnAdds) {
  const ModelOptions options{.rope = {.scaling = RopeScaling::yarn, .factor = 4}};
  EXPECT_EQ(plan_model(open_fixture("qwen3"), test_backend()).facts.trained_context, 4096);
  EXPECT_EQ(plan_model(open_fixture("qwen3"), test_backend(), options).facts.trained_context, 16384);
}

TEST(Plan, RefusesPositionFlagsThatWouldHaveNoEffect) {
  const auto error = [](const char* fixture, const RopeOverrides& rope) {
    return planning_error(open_fixture(fixture), {.rope = rope});
  };
  EXPECT_THAT(error("qwen3", {.scaling = RopeScaling::yarn}), HasSubstr("add --rope-scale"));
  EXPECT_THAT(error("qwen3", {.scaling = RopeScaling::linear}), HasSubstr("add --rope-scale"));
  EXPECT_THAT(error("qwen3", {.factor = 4, .original_context = 1024}), HasSubstr("add --rope-scaling yarn"));
  EXPECT_THAT(error("qwen3", {.scaling = RopeScaling::none, .factor = 4}), HasSubstr("takes no scale"));
  EXPECT_EQ(error("qwen3-yarn", {.scaling = RopeScaling::yarn}), "no error");
  EXPECT_EQ(error("qwen3-yarn", {.original_context = 512}), "no error");
}

TEST(Loading, NamesAnyTensorThatIsMissingOrHasTheWrongShape) {
  for (const std::string& fixture : model_fixture_names()) {
    const Checkpoint imported = import_fixture(fixture);
    for (const Checkpoint& checkpoint : {open_fixture(fixture), imported}) {
      for (const Tensor& tensor : checkpoint.tensors) {
        if (testing::Value(tensor.name, testing::ContainsRegex("vision|visual|multi_modal|^mtp"))) continue;
        SCOPED_TRACE(fixture + ": " + tensor.name);
        Tensor wider = tensor;
        wider.shape[0] += 32;
        EXPECT_THAT(planning_error(with_tensor(checkpoint, tensor.name, wider)),
                    AllOf(HasSubstr(tensor.name), HasSubstr("shape")));
        // A GGUF file without these is one whose head is tied, or whose positions are not scaled.
        if (tensor.name == "output.weight" || tensor.name == "rope_freqs.weight") continue;
        // Only Qwen2 cannot be without its biases.
        if (tensor.name.ends_with(".bias") && tensor.name.find("ssm_dt") == std::string::npos && fixture != "qwen2")
          continue;
        const bool has_other_name =
            checkpoint.format == Checkpoint::Format::safetensors && tensor.name.ends_with(".bias");
        EXPECT_THAT(planning_error(with_tensor(checkpoint, tensor.name, {})),
                    HasSubstr(has_other_name ? ".bias" : tensor.name));
      }
    }
  }
}

TEST(Loading, RefusesATensorThatItWouldNotUse) {
  const Checkpoint source = open_fixture("llama");
  const Tensor& extra = source.tensor("model.norm.weight");
  EXPECT_THAT(planning_error(with_tensor(source, "model.layers.0.gate.weight", extra)),
              HasSubstr("model.layers.0.gate.weight has no place"));
  EXPECT_THAT(planning_error(with_tensor(import_checkpoint(source), "blk.0.ffn_down.bias", extra)),
              HasSubstr("blk.0.ffn_down.bias has no place"));
  EXPECT_THAT(planning_error(with_key(source, "num_hidden_layers", 1)), HasSubstr("model.layers.1."));
}

TEST(Loading, SkipsVisionAndMultiTokenPrediction) {
  const Checkpoint source = open_fixture("llama");
  const Tensor& extra = source.tensor("model.norm.weight");
  for (const char* name : {"mtp.norm.weight", "model.visual.merger.weight", "model.layers.0.rotary_emb.inv_freq"}) {
    EXPECT_EQ(planning_error(with_tensor(source, name, extra)), "no error");
  }
  Checkpoint gguf = with_tensor(import_checkpoint(source), "blk.2.nextn.enorm.weight", extra);
  gguf.metadata.set("llama.block_count", 3);
  gguf.metadata.set("llama.nextn_predict_layers", 1);
  EXPECT_EQ(plan_model(gguf, test_backend()).facts.layers, 2);
}

TEST(Loading, NamesASettingThatIsAbsurdOrContradictsAnother) {
  const std::vector<std::pair<std::string, Value>> gguf_faults{
      {"block_count", 0},
      {"block_count", 4000000000U},
      {"nextn_predict_layers", 2},
      {"embedding_length", "wide"},
      {"context_length", -1},
      {"attention.head_count", 0},
      {"attention.head_count_kv", 3},
      {"attention.value_length", 64},
      {"attention.layer_norm_rms_epsilon", NAN},
      {"rope.dimension_count", 31},
      {"rope.dimension_count", 64},
      {"rope.freq_base", 1.0},
      {"rope.scaling.factor", -2.0},
      {"expert_used_count", 9},
  };
  for (const auto& [key, value] : gguf_faults) {
    EXPECT_THAT(planning_error(with_key(import_fixture("qwen3moe"), "qwen3moe." + key, value)), HasSubstr(key));
  }
  const std::vector<std::pair<std::string, Value>> config_faults{
      {"hidden_size", 1e12},      {"num_key_value_heads", 3}, {"rms_norm_eps", 0.0},
      {"num_experts_per_tok", 9}, {"vocab_size", 0},          {"partial_rotary_factor", 2.0},
  };
  for (const auto& [key, value] : config_faults) {
    EXPECT_THAT(planning_error(with_key(open_fixture("qwen3moe"), key, value)), HasSubstr(key));
  }
  EXPECT_THAT(planning_error(open_fixture("llama"), {.rope = {.factor = 0}}), HasSubstr("RoPE scale is 0"));
  EXPECT_THAT(planning_error(open_fixture("llama"), {.rope = {.base = INFINITY}}), HasSubstr("RoPE base is inf"));
}

// An abort, or any exception but Error, fails the test.
TEST(Loading, PlansOrRefusesWithAnyValueForAnyKey) {
  const std::vector<Value> values{0, -1, 1, 3, 1 << 24, 0x7fffffff, 1e-3, 1e30, NAN, "text", std::vector<int>{1, 2}};
  int refused = 0;
  for (const std::string& name : model_fixture_names()) {
    for (const Checkpoint& checkpoint : {open_fixture(name), import_fixture(name)}) {
      for (const auto& [key, unused] : checkpoint.metadata.entries()) {
        for (const Value& value : values) refused += planning_error(with_key(checkpoint, key, value)) != "no error";
      }
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Support, IsKnownFromTheSettingsAlone) {
  for (const std::string& name : model_fixture_names()) {
    EXPECT_EQ(support_error(without_tensors(open_fixture(name))), "no error") << name;
    EXPECT_EQ(support_error(without_tensors(import_fixture(name))), "no error") << name;
  }
  const Checkpoint config = without_tensors(open_fixture("qwen3moe"));
  const Checkpoint header = without_tensors(import_fixture("llama"));
  const std::vector<std::tuple<Checkpoint, std::string, Value, std::string>> variants{
      {config, "model_type", "mamba", "'mamba' (model_type) is not supported; benthic runs llama, qwen2"},
      {config, "rope_parameters.rope_type", "longrope", "'longrope' RoPE scaling"},
      {config, "rope_parameters.rope_type", "llama3", "'llama3' RoPE scaling"},
      {config, "quantization_config.quant_method", "awq", "quantised with 'awq'"},
      {config, "hidden_act", "relu", "'relu'"},
      {config, "use_sliding_window", true, "use_sliding_window"},
      {config, "mlp_only_layers", std::vector<int>{0}, "mlp_only_layers"},
      {header, "general.architecture", "phi3", "'phi3' (general.architecture) is not supported"},
      {header, "llama.expert_count", 8, "Mixtral"},
      {header, "llama.rope.scaling.type", "longrope", "'longrope' RoPE scaling"},
      {open_fixture("gemma3"), "final_logit_softcapping", 30.0, "final_logit_softcapping"},
  };
  for (const auto& [checkpoint, key, value, message] : variants) {
    EXPECT_THAT(support_error(with_key(checkpoint, key, value)), HasSubstr(message));
  }
}

TEST(Import, GivesGemma3TheDefaultsThatItsConfigLeavesOut) {
  Checkpoint checkpoint = open_fixture("gemma3-wrapped");
  for (const char* key : {"max_position_embeddings", "query_pre_attn_scalar", "rope_theta", "rope_local_base_freq"}) {
    checkpoint.metadata.erase(fmt::format("text_config.{}", key));
  }
  const Metadata settings = import_checkpoint(checkpoint).metadata.under("gemma3.");
  EXPECT_EQ(settings.integer("context_length"), 131072);
  EXPECT_EQ(settings.number("attention.scale"), 1.0 / 16);
  EXPECT_EQ(settings.number("rope.freq_base"), 1e6);
  EXPECT_EQ(settings.number("rope.freq_base_swa"), 1e4);
}

TEST(Import, TakesASharedExpertOfNoWidthAsNone) {
  EXPECT_EQ(planning_error(with_key(open_fixture("qwen3moe"), "shared_expert_intermediate_size", 0)), "no error");
}

TEST(Import, DropsTheCopyOfATiedHead) {
  const Checkpoint source = open_fixture("qwen2");
  const Checkpoint doubled = with_tensor(source, "lm_head.weight", source.tensor("model.embed_tokens.weight"));
  EXPECT_EQ(import_checkpoint(doubled).tensors.find("output.weight"), nullptr);
}

TEST(Forward, RefusesATokenOutsideTheVocabulary) {
  const std::unique_ptr<Model> model = load_model(open_fixture("llama"), test_backend());
  for (const Token token : {-1, 288}) {
    const std::vector<Token> tokens{5, token};
    EXPECT_THAT(error_of([&] { all_logits(*model, test_backend(), tokens); }),
                HasSubstr(fmt::format("token {} is not in the model's vocabulary", token)));
  }
}

TEST(Scratch, KeepsRowsValidWhenItGrowsInMidStep) {
  DeferringBackend backend(make_cpu_backend({.threads = 1}));
  Scratch scratch(backend);
  const std::vector<float> values{1, 2, 3, 4};
  const Rows early = scratch.take(1, 4);
  backend.upload(*early.buffer, early.offset * sizeof(float), std::as_bytes(std::span(values)));
  const Rows late = scratch.take(1 << 23, 4).slice((1 << 23) - 1, 1);
  ASSERT_NE(late.buffer, early.buffer);
  backend.add(early, early, late);
  std::vector<float> sums(4);
  backend.download(*late.buffer, late.offset * sizeof(float), std::as_writable_bytes(std::span(sums)));

  scratch.reset();
  EXPECT_EQ(backend.waiting_ops(), 0);
  EXPECT_EQ(sums, (std::vector<float>{2, 4, 6, 8}));
  scratch.take(1, 4);
  EXPECT_EQ(scratch.take(1 << 23, 4).buffer, late.buffer);
}

}  // namespace
}  // namespace benthic
