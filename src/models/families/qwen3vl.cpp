// The language model of Qwen3-VL: Qwen3 or Qwen3-MoE with M-RoPE, and with deepstack, by which an image also adds to
// the first layers' outputs. models/vision has the encoder.

#include "models/family.h"
#include "models/import/common.h"

namespace benthic {

Family qwen3_family();
Family qwen3moe_family();

namespace {

template <Family (*kTextFamily)()>
void import_settings(Importer& importer) {
  importer.assume("norm_topk_prob", true);
  importer.assume("rope_theta", 500000.0);
  kTextFamily().import_settings(importer);
  import_rope_sections(importer, rope_parameters(importer), {24, 20, 20});
  import_deepstack(importer);
}

template <Family (*kTextFamily)()>
Family with_images(FamilyNames names) {
  Family family = kTextFamily();
  family.names = std::move(names);
  family.import_settings = import_settings<kTextFamily>;
  return family;
}

}  // namespace

Family qwen3vl_family() { return with_images<qwen3_family>({"qwen3vl", {"qwen3_vl"}, "Qwen3-VL 2B to 32B"}); }

Family qwen3vlmoe_family() {
  return with_images<qwen3moe_family>({"qwen3vlmoe", {"qwen3_vl_moe"}, "Qwen3-VL-30B-A3B, Qwen3-VL-235B-A22B"});
}

}  // namespace benthic
