// Qwen2: a decoder with biases on its queries, keys and values.

#include "models/blocks/decoder.h"
#include "models/import/common.h"

namespace benthic {
namespace {

std::unique_ptr<Network> load_qwen2(Loader& load) { return load_decoder(load, {.attention = {.needs_biases = true}}); }

void import_settings(Importer& importer) {
  import_dimensions(importer);
  require_activation(importer, "hidden_act", "silu");
  require_no_sliding_window(importer);
  import_rope(importer, rope_parameters(importer));
}

void import_tensors(Importer& importer) { import_decoder(importer, {}); }

}  // namespace

Family qwen2_family() {
  return {.names = {"qwen2", {"qwen2"}, "Qwen2, Qwen2.5, Qwen2.5-Coder, QwQ"},
          .load = load_qwen2,
          .import_settings = import_settings,
          .import_tensors = import_tensors};
}

}  // namespace benthic
