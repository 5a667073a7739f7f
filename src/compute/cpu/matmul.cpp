#include "compute/cpu/matmul.h"

#include <utility>

#include "base/error.h"

namespace benthic::cpu {
namespace {

constexpr int kTileRows = 2 * kPanelRows;
// A smaller task costs more to start than it evens out.
constexpr size_t kLeastTaskBytes = size_t{32} << 10;
// Yet down to this size, it is better than an idle thread.
constexpr size_t kTinyTaskBytes = size_t{8} << 10;
constexpr int kLeastTaskTokens = 24;

// Tasks are cut at multiples of what the kernel takes at once. For one token that may go down to single panels.
size_t unit_rows(const KernelTable& kernels, const MatmulTask& whole, size_t threads_work) {
  const int streams = kernels.weights[static_cast<int>(whole.type)].streams;
  const size_t rows = streams > 1 && whole.tokens < kLeastTaskTokens ? streams * kPanelRows : kTileRows;
  return whole.tokens == 1 && 2 * rows * whole.row_bytes > threads_work ? kPanelRows : rows;
}

}  // namespace

void MatmulInputs::reset(const KernelTable& kernels, TensorType type, int count, int columns) {
  block_values_ = type_info(type).block_values;
  columns_ = columns;
  rows_.resize(count);
  if (block_values_ == 1) return;
  const bool small = block_values_ == 32;
  crossed_ = kernels.cross_32 != nullptr && count > 1;
  size_t block_bytes = small ? sizeof(InputBlock<32>) : sizeof(InputBlock<256>);
  if (crossed_) block_bytes += small ? sizeof(CrossedInput<32>) : sizeof(CrossedInput<256>);
  row_bytes_ = round_up<size_t>(columns / block_values_ * block_bytes, 64);
  blocks_ = scratch_.take(count * row_bytes_);
}

void MatmulInputs::set(const KernelTable& kernels, int row, const float* values) {
  if (block_values_ == 1) {
    rows_[row] = values;
    return;
  }
  void* blocks = blocks_ + row * row_bytes_;
  rows_[row] = blocks;
  if (block_values_ == 32) {
    kernels.quantize_32(values, columns_, static_cast<InputBlock<32>*>(blocks));
    if (crossed_) kernels.cross_32(static_cast<InputBlock<32>*>(blocks), columns_ / 32);
  } else {
    kernels.quantize_256(values, columns_, static_cast<InputBlock<256>*>(blocks));
    if (crossed_) kernels.cross_256(static_cast<InputBlock<256>*>(blocks), columns_ / 256);
  }
}

void MatmulInputs::set_all(Context& context, TensorType type, const Rows& in) {
  reset(context.kernels, type, in.count, in.width);
  context.for_rows(in.count, is_quantized(type) ? in.width : 1,
                   [&](int row) { set(context.kernels, row, row_of(in, row)); });
}

MatmulTask whole_task(const HostMatrix& matrix, int expert, int tokens, const void* const* inputs,
                      float* const* outputs) {
  return {.type = matrix.type,
          .weights = matrix.weights + expert * matrix.expert_bytes,
          .in_place = matrix.in_place,
          .row_bytes = matrix.row_bytes,
          .rows = matrix.rows,
          .columns = matrix.columns,
          .tokens = tokens,
          .inputs = inputs,
          .outputs = outputs};
}

void run_task(Context& context, MatmulTask task, int thread) {
  task.scratch = context.thread_scratch[thread].take(matmul_scratch_bytes(task.columns));
  context.kernels.weights[static_cast<int>(task.type)].matmul(task);
}

void Multiplier::multiply(const Rows& in, std::span<const Product> products) {
  if (in.count == 0) return;
  outputs_.resize(products.size() * in.count);
  wholes_.clear();
  std::array<bool, 3> converted{};
  for (const Product& product : products) {
    const HostMatrix& matrix = host(product.matrix);
    BENTHIC_CHECK(matrix.columns == in.width && matrix.rows == product.out.width && product.out.count == in.count);
    const int block_values = type_info(matrix.type).block_values;
    const int form = (block_values > 1) + (block_values > 32);
    if (!std::exchange(converted[form], true)) inputs_[form].set_all(context_, matrix.type, in);
    float** outputs = &outputs_[wholes_.size() * in.count];
    for (int token = 0; token < in.count; ++token) outputs[token] = row_of(product.out, token);
    wholes_.push_back(whole_task(matrix, 0, in.count, inputs_[form].rows(), outputs));
  }
  run(wholes_);
}

void Multiplier::run(std::span<const MatmulTask> wholes) {
  size_t work_left = 0;  // bytes times tokens
  for (const MatmulTask& whole : wholes) work_left += whole.rows * whole.row_bytes * whole.tokens;
  const size_t threads_work = work_left / context_.pool.size();
  const size_t least = std::clamp(threads_work / 2, kTinyTaskBytes, kLeastTaskBytes);
  tasks_.clear();
  for (const MatmulTask& whole : wholes) {
    const size_t row_work = whole.row_bytes * whole.tokens;
    const size_t unit = unit_rows(context_.kernels, whole, threads_work);
    for (int row = 0, rows = 0; row < whole.rows; row += rows) {
      const size_t share = context_.next_share(work_left, least);
      rows = static_cast<int>(std::min<size_t>(round_up(divide_up(share, row_work), unit), whole.rows - row));
      work_left -= rows * row_work;

      MatmulTask task = whole;
      task.weights += row * whole.row_bytes;
      task.first_output += row;
      task.rows = rows;
      // Where the fewest rows are still far more than a share, the tokens are divided too.
      const int parts =
          std::clamp(static_cast<int>(rows * row_work / share), 1, divide_up(whole.tokens, 4 * kLeastTaskTokens));
      const int part_tokens = parts == 1 ? whole.tokens : round_up(divide_up(whole.tokens, parts), kLeastTaskTokens);
      for (int token = 0; token < whole.tokens; token += part_tokens) {
        task.tokens = std::min(part_tokens, whole.tokens - token);
        task.inputs = whole.inputs + token;
        task.outputs = whole.outputs + token;
        tasks_.push_back(task);
      }
    }
  }
  context_.pool.run(static_cast<int>(tasks_.size()),
                    [this](int task, int thread) { run_task(context_, tasks_[task], thread); });
}

}  // namespace benthic::cpu
