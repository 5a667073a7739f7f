#include "models/quantize.h"

#include "models/family.h"

namespace benthic {

Checkpoint quantized_model(const Checkpoint& checkpoint, const Recipe& recipe) {
  const std::string architecture = checkpoint.metadata.text("general.architecture", "");
  for (const Family& family : families()) {
    if (family.names.architecture == architecture) return quantized(checkpoint, recipe, family.fragile_tensors);
  }
  return quantized(checkpoint, recipe);
}

}  // namespace benthic
