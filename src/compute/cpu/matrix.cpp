#include "compute/cpu/matrix.h"

#include <cstring>

#include "compute/matrix_shape.h"

namespace benthic::cpu {
namespace {

constexpr size_t kRegionBytes = size_t{512} << 20;
constexpr size_t kReadBytes = size_t{256} << 10;

size_t packed_expert_bytes(const Tensor& tensor) {
  return round_up<size_t>(expert_rows(tensor), kPanelRows) * tensor.row_bytes();
}

// Kernels read whole panels, so a matrix that ends inside one is packed, with padding. Such matrices are small.
bool stays_in_place(const Tensor& tensor, Placement placement) {
  return placement == Placement::mapped && expert_rows(tensor) % kPanelRows == 0 && !tensor.source->mapped().empty();
}

}  // namespace

size_t MatrixLoader::bytes_needed(const Tensor& tensor, Placement placement) {
  if (stays_in_place(tensor, placement)) return 0;
  return round_up<size_t>(packed_expert_bytes(tensor) * expert_count(tensor), 64);
}

std::unique_ptr<Matrix> MatrixLoader::load(const Tensor& tensor, Placement placement) {
  auto matrix = std::make_unique<HostMatrix>();
  matrix->columns = static_cast<int>(tensor.columns());
  matrix->rows = static_cast<int>(expert_rows(tensor));
  matrix->experts = static_cast<int>(expert_count(tensor));
  matrix->type = tensor.type;
  matrix->row_bytes = tensor.row_bytes();
  matrix->expert_bytes = packed_expert_bytes(tensor);
  matrix->in_place = stays_in_place(tensor, placement);
  if (matrix->in_place) {
    matrix->weights = tensor.source->mapped().data();
    matrix->owner = tensor.source;
    return matrix;
  }

  const size_t bytes = bytes_needed(tensor, placement);
  std::shared_ptr<Region> region = region_.lock();
  if (!region || used_ + bytes > region->size()) {
    region = std::make_shared<Region>(std::max(bytes, kRegionBytes));
    region_ = region;
    used_ = 0;
  }
  std::byte* out = region->data() + used_;
  used_ += bytes;
  pack(tensor, *matrix, out);
  matrix->weights = out;
  matrix->owner = std::move(region);
  return matrix;
}

// The file is read, not mapped, so its pages never count as resident.
void MatrixLoader::pack(const Tensor& tensor, const HostMatrix& matrix, std::byte* out) {
  const size_t row_bytes = matrix.row_bytes;
  const int task_rows = round_up(static_cast<int>(divide_up(kReadBytes, row_bytes)), kPanelRows);
  const int expert_tasks = divide_up(matrix.rows, task_rows);
  const auto pack_panel = context_.kernels.weights[static_cast<int>(matrix.type)].pack;
  context_.pool.run(expert_tasks * matrix.experts, [&](int task, int thread) {
    const size_t expert = task / expert_tasks;
    const int first = task % expert_tasks * task_rows;
    const int rows = std::min(task_rows, matrix.rows - first);
    std::byte* file_rows = context_.thread_scratch[thread].take(task_rows * row_bytes);
    tensor.source->read((expert * matrix.rows + first) * row_bytes, {file_rows, rows * row_bytes});
    std::memset(file_rows + rows * row_bytes, 0, (round_up(rows, kPanelRows) - rows) * row_bytes);
    for (int row = 0; row < rows; row += kPanelRows) {
      pack_panel(file_rows + row * row_bytes, row_bytes,
                 out + expert * matrix.expert_bytes + (first + row) * row_bytes);
    }
  });
}

}  // namespace benthic::cpu
