#include "models/blocks/hybrid_decoder.h"
#include "models/import/common.h"
#include "models/import/hybrid.h"

namespace benthic {
namespace {

std::unique_ptr<Network> load(Loader& loader) {
  return std::make_unique<HybridDecoder<Experts>>(loader, Experts::Shared::gated);
}

void import_settings(Importer& importer) {
  importer.assume("partial_rotary_factor", 0.25);
  importer.assume("norm_topk_prob", true);
  import_hybrid_settings(importer);
  import_expert_settings(importer);
}

void import_tensors(Importer& importer) { import_hybrid_decoder(importer, import_experts); }

}  // namespace

Family qwen35moe_family() {
  return {{"qwen35moe", {"qwen3_5_moe", "qwen3_5_moe_text"}, "Qwen3.5, Qwen3.6 and Qwen3.8 with experts"},
          load,
          import_settings,
          import_tensors};
}

}  // namespace benthic
