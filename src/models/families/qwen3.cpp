// Qwen3: a decoder that normalises each head of its queries and keys.

#include "models/blocks/decoder.h"
#include "models/import/common.h"

namespace benthic {
namespace {

std::unique_ptr<Network> load_qwen3(Loader& load) { return load_decoder(load, {.attention = {.qk_norms = true}}); }

void import_settings(Importer& importer) {
  importer.assume("head_dim", 128);
  import_dimensions(importer);
  require_activation(importer, "hidden_act", "silu");
  require_no_sliding_window(importer);
  import_rope(importer, rope_parameters(importer));
}

void import_tensors(Importer& importer) { import_decoder(importer, {}); }

}  // namespace

Family qwen3_family() {
  return {.names = {"qwen3", {"qwen3"}, "Qwen3 0.6B to 32B"},
          .load = load_qwen3,
          .import_settings = import_settings,
          .import_tensors = import_tensors};
}

}  // namespace benthic
