#pragma once

#include <array>

#include "compute/vulkan/matrix.h"

namespace benthic::vulkan {

// The rows that a product multiplies are its entries: tokens, or the choices that tokens make of experts.
struct Entries {
  int count = 0;
  int per_input = 1;    // consecutive entries that read the same input row
  int batch_size = 0;   // the most that a workgroup takes, which decides the kernel; 1, 4, 16, 32 or 64
  int batch_count = 0;  // with experts
  Address batches = 0;  // the same
  Address order = 0;
};

// Rows cut into pieces, in the forms that some matrices read. It lasts until the op ends.
class Inputs {
 public:
  Inputs(Context& context, DeviceRows rows, int count) : context_(context), rows_(rows), count_(count) {}

  void prepare_for(const DeviceMatrix& matrix);
  Address pieces_for(const DeviceMatrix& matrix) const { return pieces_[is_quantized(matrix.type)]; }

 private:
  Context& context_;
  DeviceRows rows_;
  int count_;
  std::array<Address, 2> pieces_{};  // of floats, and quantised
};

// One dispatch. `out` has a row for each entry.
void multiply(Context& context, const DeviceMatrix& matrix, const Inputs& inputs, const Entries& entries,
              DeviceRows out);

void matmul(Context& context, const Rows& in, std::span<const Product> products);

}  // namespace benthic::vulkan
