#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "formats/tensor.h"

// Tensors made from others. Each reads its sources only when, and as far as, it is read itself.

namespace benthic {

// Gives the source's index for an index of the result.
using IndexMap = std::function<int64_t(int64_t)>;

// The same bytes. A quantised tensor must keep its rows.
Tensor reshaped(const Tensor& tensor, std::vector<int64_t> shape);
// [columns, count]. It stays mapped if the source is.
Tensor slice_rows(const Tensor& tensor, int64_t first, int64_t count);
// The rows of each part in turn, in the given shape. Parts of different types are joined as F32.
Tensor join_rows(std::vector<Tensor> parts, std::vector<int64_t> shape);
// Row i is the source's row source_row(i). The result has the given shape, with the source's columns.
Tensor pick_rows(const Tensor& tensor, std::vector<int64_t> shape, IndexMap source_row);
// Value i of each row is the source's value source_column(i). For the float types.
Tensor reorder_columns(const Tensor& tensor, IndexMap source_column);
// Each matrix of a stack [columns, rows, count] becomes [rows, columns]. For the float types.
Tensor transposed(const Tensor& tensor);
// F32, with `function` applied to each value.
Tensor map_values(const Tensor& tensor, float (*function)(float));
// F32. The two have the same shape.
Tensor sum_of(const Tensor& left, const Tensor& right);
Tensor as_f32(const Tensor& tensor);
// For norms that multiply by 1 + weight.
Tensor plus_one(const Tensor& tensor);

}  // namespace benthic
