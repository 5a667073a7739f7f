#pragma once

#include <array>
#include <span>
#include <vector>

#include "compute/cpu/matrix.h"

namespace benthic::cpu {

// Rows of activations in the form that a type of weights multiplies.
class MatmulInputs {
 public:
  // Makes room for `count` rows.
  void reset(const KernelTable& kernels, TensorType type, int count, int columns);
  // Converts one row. Any thread may call, each for its own rows. Floats are not copied.
  void set(const KernelTable& kernels, int row, const float* values);
  void set_all(Context& context, TensorType type, const Rows& in);

  const void* const* rows() const { return rows_.data(); }

 private:
  int block_values_ = 1;
  int columns_ = 0;
  bool crossed_ = false;
  size_t row_bytes_ = 0;
  Scratch scratch_;
  std::byte* blocks_ = nullptr;
  std::vector<const void*> rows_;
};

// The task that multiplies one whole expert of a matrix. It has no scratch memory yet.
MatmulTask whole_task(const HostMatrix& matrix, int expert, int tokens, const void* const* inputs,
                      float* const* outputs);
void run_task(Context& context, MatmulTask task, int thread);

// Spreads matrix products over the threads.
class Multiplier {
 public:
  explicit Multiplier(Context& context) : context_(context) {}

  void multiply(const Rows& in, std::span<const Product> products);
  void run(std::span<const MatmulTask> wholes);

 private:
  Context& context_;
  std::array<MatmulInputs, 3> inputs_;  // for floats, blocks of 32 and blocks of 256
  std::vector<float*> outputs_;
  std::vector<MatmulTask> wholes_;
  std::vector<MatmulTask> tasks_;
};

}  // namespace benthic::cpu
