// Qwen3.5 and its successors: three delta nets to one layer of gated attention, dense or with experts.

#include "models/blocks/decoder.h"
#include "models/import/common.h"
#include "models/import/hybrid.h"

namespace benthic {
namespace {

void import_shared_settings(Importer& importer) {
  importer.assume("partial_rotary_factor", 0.25);
  import_hybrid_settings(importer);
  import_hybrid_rope_sections(importer);
}

void import_dense_settings(Importer& importer) {
  import_shared_settings(importer);
  importer.copy_count("intermediate_size", "feed_forward_length");
}

void import_mixture_settings(Importer& importer) {
  import_shared_settings(importer);
  import_expert_settings(importer);
}

}  // namespace

Family qwen35_family() {
  return {.names = {"qwen35", {"qwen3_5", "qwen3_5_text"}, "Qwen3.5, Qwen3.6, Qwen3.8"},
          .load = [](Loader& load) { return load_decoder(load, hybrid_decoder(std::nullopt)); },
          .import_settings = import_dense_settings,
          .import_tensors = [](Importer& importer) { import_hybrid_decoder(importer, import_feed_forward); }};
}

Family qwen35moe_family() {
  return {.names = {"qwen35moe", {"qwen3_5_moe", "qwen3_5_moe_text"}, "Qwen3.5, Qwen3.6 and Qwen3.8 with experts"},
          .load = [](Loader& load) { return load_decoder(load, hybrid_decoder(Experts::Shared::gated)); },
          .import_settings = import_mixture_settings,
          .import_tensors = [](Importer& importer) { import_hybrid_decoder(importer, import_experts); }};
}

}  // namespace benthic
