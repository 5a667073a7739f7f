#pragma once

#include "base/hash.h"
#include "formats/checkpoint.h"

// What tells one vision encoder from another. `projector` has the form of an mmproj file.

namespace benthic {

// Of the settings, and of the tensors' names, types and sizes. Reads no weight.
Hash hash_projector_layout(const Checkpoint& projector);
// Of those, and of every byte of the weights.
Hash hash_projector(const Checkpoint& projector);

}  // namespace benthic
