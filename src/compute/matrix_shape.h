#pragma once

#include "formats/tensor.h"

// A tensor as a Matrix: its shape is [columns, rows, experts], and may end early.

namespace benthic {

inline int64_t expert_rows(const Tensor& tensor) { return tensor.shape.size() > 1 ? tensor.shape[1] : 1; }
inline int64_t expert_count(const Tensor& tensor) { return tensor.shape.size() > 2 ? tensor.shape[2] : 1; }

}  // namespace benthic
