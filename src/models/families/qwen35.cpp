#include "models/blocks/hybrid_decoder.h"
#include "models/import/common.h"
#include "models/import/hybrid.h"

namespace benthic {
namespace {

std::unique_ptr<Network> load(Loader& loader) { return std::make_unique<HybridDecoder<GatedFeedForward>>(loader); }

void import_settings(Importer& importer) {
  importer.assume("partial_rotary_factor", 0.25);
  import_hybrid_settings(importer);
  importer.copy_count("intermediate_size", "feed_forward_length");
}

void import_tensors(Importer& importer) { import_hybrid_decoder(importer, import_feed_forward); }

}  // namespace

Family qwen35_family() {
  return {{"qwen35", {"qwen3_5", "qwen3_5_text"}, "Qwen3.5, Qwen3.6, Qwen3.8"}, load, import_settings, import_tensors};
}

}  // namespace benthic
