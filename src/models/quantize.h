#pragma once

#include "formats/recipe.h"

namespace benthic {

// quantized(), sparing the tensors that the model's family names. The checkpoint has GGUF's form, and any architecture.
Checkpoint quantized_model(const Checkpoint& checkpoint, const Recipe& recipe);

}  // namespace benthic
