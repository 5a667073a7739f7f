#pragma once

#include "compute/stores.h"

namespace benthic {

// The tokens in a block of a sparse layer.
inline constexpr int kSparseBlockTokens = 4;

inline const char* kv_type_name(KvType type) { return type == KvType::f16 ? "f16" : "q8_0"; }

// Throws for a shape that the back ends' kernels lack.
void check_kv_shape(const KvShape& shape);

}  // namespace benthic
