// Qwen3-MoE: Qwen3's attention, and routed experts in every layer.

#include "models/blocks/decoder.h"
#include "models/import/common.h"

namespace benthic {
namespace {

std::unique_ptr<Network> load_qwen3moe(Loader& load) {
  return load_decoder(load, {.attention = {.qk_norms = true}, .experts = Experts::Shared::none});
}

void import_settings(Importer& importer) {
  importer.assume("norm_topk_prob", false);
  import_dimensions(importer);
  require_activation(importer, "hidden_act", "silu");
  require_no_sliding_window(importer);
  import_rope(importer, rope_parameters(importer));
  import_expert_settings(importer);
}

void import_tensors(Importer& importer) { import_decoder(importer, {.feed_forward = import_experts}); }

}  // namespace

Family qwen3moe_family() {
  return {.names = {"qwen3moe", {"qwen3_moe"}, "Qwen3-30B-A3B, Qwen3-235B-A22B, Qwen3-Coder"},
          .load = load_qwen3moe,
          .import_settings = import_settings,
          .import_tensors = import_tensors};
}

}  // namespace benthic
