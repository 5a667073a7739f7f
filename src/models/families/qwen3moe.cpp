// Qwen3-MoE: Qwen3's attention, and routed experts in every layer.

#include "models/blocks/decoder.h"
#include "models/import/common.h"

namespace benthic {
namespace {

std::unique_ptr<Network> load_qwen3moe(Loader& load) {
  return std::make_unique<Decoder<Experts>>(load, AttentionOptions{.qk_norms = true});
}

void import_settings(Importer& importer) {
  const Metadata& config = importer.config();
  const Value* dense_layers = config.find("mlp_only_layers");
  if (config.integer("decoder_sparse_step", 1) != 1 || (dense_layers != nullptr && dense_layers->size() > 0)) {
    importer.unsupported("layers without experts (decoder_sparse_step, mlp_only_layers)");
  }
  importer.assume("norm_topk_prob", false);
  import_dimensions(importer);
  require_activation(importer, "hidden_act", "silu");
  require_no_sliding_window(importer);
  import_rope(importer, rope_parameters(importer));
  import_expert_settings(importer);
}

void import_tensors(Importer& importer) { import_decoder(importer, import_experts); }

}  // namespace

Family qwen3moe_family() {
  return {.names = {"qwen3moe", {"qwen3_moe"}, "Qwen3-30B-A3B, Qwen3-235B-A22B, Qwen3-Coder"},
          .load = load_qwen3moe,
          .import_settings = import_settings,
          .import_tensors = import_tensors};
}

}  // namespace benthic
