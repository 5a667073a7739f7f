#include "models/weight_loader.h"

#include <algorithm>

#include "base/numbers.h"
#include "compute/split/split_backend.h"

namespace benthic {
namespace {

constexpr size_t kValuesPerCacheLine = 16;
constexpr size_t kConstantBufferValues = size_t{1} << 16;

}  // namespace

bool WeightLoader::has(std::string_view name) const { return checkpoint_.tensors.find(name) != nullptr; }

const Tensor& WeightLoader::use(std::string_view name, const std::vector<int64_t>& shape) {
  const Tensor& tensor = checkpoint_.tensor(name, shape);
  last_layer_ = role_of(name).layer.value_or(last_layer_);
  if (used_.emplace(name).second) {
    counts_.parameters += tensor.columns() * tensor.rows();
    counts_.file_bytes += tensor.bytes();
  }
  return tensor;
}

const Matrix* WeightLoader::load_matrix(Tensor tensor, int columns, int rows, int count) {
  tensor.shape = {columns, rows};
  if (count > 1) tensor.shape.push_back(count);
  counts_.resident_bytes += backend_.matrix_bytes(tensor, placement_);
  counts_.matrices.push_back(tensor);
  std::unique_ptr<Matrix> matrix;
  if (mode_ == Mode::load) {
    matrix = backend_.load_matrix(tensor, placement_);
  } else {
    matrix = std::make_unique<Matrix>();
    matrix->columns = columns;
    matrix->rows = rows;
    matrix->experts = count;
  }
  return weights_.matrices.emplace_back(std::move(matrix)).get();
}

const Matrix* WeightLoader::matrix(std::string_view name, int columns, int rows) {
  const Tensor& tensor = use(name, {columns, rows});
  counts_.bytes_per_token += tensor.bytes();
  return load_matrix(tensor, columns, rows, 1);
}

const Matrix* WeightLoader::experts(std::string_view name, int columns, int rows, int count, int used) {
  const Tensor& tensor = use(name, {columns, rows, count});
  counts_.bytes_per_token += tensor.bytes() / count * used;
  return load_matrix(tensor, columns, rows, count);
}

Rows WeightLoader::vector(std::string_view name, int width) { return constant(floats(name, {width}), width); }

std::vector<float> WeightLoader::floats(std::string_view name, const std::vector<int64_t>& shape) {
  const Tensor& tensor = use(name, shape);
  counts_.bytes_per_token += tensor.bytes();
  if (mode_ == Mode::load) return tensor.floats();
  return std::vector<float>(tensor.columns() * tensor.rows(), 1.0F);
}

Rows WeightLoader::constant(std::span<const float> values, int width) {
  const size_t taken = round_up(values.size(), kValuesPerCacheLine);
  counts_.resident_bytes += taken * sizeof(float);
  Rows rows{.count = static_cast<int>(values.size() / width), .width = width, .stride = width};
  if (mode_ == Mode::plan) return rows;

  if (constants_taken_ + taken > constants_room_) {
    constants_room_ = std::max(taken, kConstantBufferValues);
    constants_taken_ = 0;
    weights_.buffers.push_back(backend_.allocate(constants_room_ * sizeof(float)));
  }
  rows.buffer = weights_.buffers.back().get();
  rows.offset = constants_taken_;
  constants_taken_ += taken;
  backend_.upload(*rows.buffer, rows.offset * sizeof(float), std::as_bytes(values));
  return rows;
}

Tensor WeightLoader::table(std::string_view name, int columns, int64_t rows, int rows_per_token) {
  const Tensor& tensor = use(name, {columns, rows == 0 ? checkpoint_.tensor(name).rows() : rows});
  counts_.bytes_per_token += tensor.row_bytes() * rows_per_token;
  return tensor;
}

}  // namespace benthic
