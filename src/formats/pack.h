#pragma once

#include <cstddef>

#include "formats/blocks.h"

namespace benthic {

// The inverse of unpack_block(), for the quantised types that can be encoded.
void pack_block(TensorType type, const IntegerBlock& block, std::byte* out);

}  // namespace benthic
