#pragma once

#include "compute/stores.h"

namespace benthic {

// The tokens in a block of a sparse layer.
inline constexpr int kSparseBlockTokens = 4;

// Throws for a shape that the back ends' kernels lack.
void check_kv_shape(const KvShape& shape);

}  // namespace benthic
