#include "models/import/transforms.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/numbers.h"

namespace benthic {
namespace {

using Reader = std::function<void(uint64_t offset, std::span<std::byte> out)>;

class ComputedSource final : public TensorSource {
 public:
  explicit ComputedSource(Reader reader) : reader_(std::move(reader)) {}
  void read(uint64_t offset, std::span<std::byte> out) const override { reader_(offset, out); }

 private:
  Reader reader_;
};

Tensor computed(const Tensor& like, TensorType type, std::vector<int64_t> shape, Reader reader) {
  return {like.name, type, std::move(shape), std::make_shared<ComputedSource>(std::move(reader))};
}

// A range of another tensor's bytes, whose rows may have another length than the reader's.
class RangeSource final : public TensorSource {
 public:
  RangeSource(Tensor whole, uint64_t start, uint64_t bytes) : whole_(std::move(whole)), start_(start), bytes_(bytes) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    const uint64_t row = whole_.row_bytes();
    const uint64_t lead = (start_ + offset) % row;
    if (lead == 0 && out.size() % row == 0) return whole_.source->read(start_ + offset, out);
    std::vector<std::byte> rows((lead + out.size() + row - 1) / row * row);
    whole_.source->read(start_ + offset - lead, rows);
    std::memcpy(out.data(), rows.data() + lead, out.size());
  }

  void will_read(uint64_t offset, uint64_t bytes) const override { whole_.source->will_read(start_ + offset, bytes); }

  std::span<const std::byte> mapped() const override {
    const std::span<const std::byte> all = whole_.source->mapped();
    return all.empty() ? all : all.subspan(start_, bytes_);
  }

 private:
  Tensor whole_;
  uint64_t start_;
  uint64_t bytes_;
};

class JoinedSource final : public TensorSource {
 public:
  explicit JoinedSource(std::vector<Tensor> parts) : parts_(std::move(parts)) {
    uint64_t end = 0;
    for (const Tensor& part : parts_) ends_.push_back(end += part.bytes());
  }

  uint64_t bytes() const { return ends_.back(); }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    for_each_piece(offset, out.size(), [&](const TensorSource& part, uint64_t start, uint64_t size) {
      part.read(start, out.first(size));
      out = out.subspan(size);
    });
  }

  void will_read(uint64_t offset, uint64_t bytes) const override {
    for_each_piece(offset, bytes,
                   [](const TensorSource& part, uint64_t start, uint64_t size) { part.will_read(start, size); });
  }

 private:
  template <class Action>
  void for_each_piece(uint64_t offset, uint64_t bytes, const Action& action) const {
    const uint64_t end = offset + bytes;
    for (size_t index = std::ranges::upper_bound(ends_, offset) - ends_.begin(); offset < end; ++index) {
      const uint64_t size = std::min(end, ends_[index]) - offset;
      action(*parts_[index].source, offset - (ends_[index] - parts_[index].bytes()), size);
      offset += size;
    }
  }

  std::vector<Tensor> parts_;
  std::vector<uint64_t> ends_;
};

}  // namespace

Tensor reshaped(const Tensor& tensor, std::vector<int64_t> shape) {
  Tensor result{tensor.name, tensor.type, std::move(shape), tensor.source};
  BENTHIC_CHECK(result.bytes() == tensor.bytes());
  if (result.columns() != tensor.columns()) result.source = std::make_shared<RangeSource>(tensor, 0, tensor.bytes());
  return result;
}

Tensor slice_rows(const Tensor& tensor, int64_t first, int64_t count) {
  BENTHIC_CHECK(first >= 0 && count >= 0 && first + count <= tensor.rows());
  auto source = std::make_shared<RangeSource>(tensor, first * tensor.row_bytes(), count * tensor.row_bytes());
  return {tensor.name, tensor.type, {tensor.columns(), count}, std::move(source)};
}

Tensor join_rows(std::vector<Tensor> parts, std::vector<int64_t> shape) {
  BENTHIC_CHECK(!parts.empty());
  const bool mixed = std::ranges::any_of(parts, [&](const Tensor& part) { return part.type != parts[0].type; });
  for (Tensor& part : parts) {
    BENTHIC_CHECK(part.columns() == shape[0]);
    if (mixed) part = as_f32(part);
  }
  Tensor result{parts[0].name, parts[0].type, std::move(shape)};
  auto source = std::make_shared<JoinedSource>(std::move(parts));
  BENTHIC_CHECK(source->bytes() == result.bytes());
  result.source = std::move(source);
  return result;
}

Tensor pick_rows(const Tensor& tensor, std::vector<int64_t> shape, IndexMap source_row) {
  BENTHIC_CHECK(shape[0] == tensor.columns());
  auto reader = [tensor, source_row = std::move(source_row)](uint64_t offset, std::span<std::byte> out) {
    const uint64_t row_bytes = tensor.row_bytes();
    auto row = static_cast<int64_t>(offset / row_bytes);
    while (!out.empty()) {
      const int64_t first = source_row(row);
      int64_t neighbours = 1;
      while (neighbours * row_bytes < out.size() && source_row(row + neighbours) == first + neighbours) ++neighbours;
      tensor.source->read(first * row_bytes, out.first(neighbours * row_bytes));
      out = out.subspan(neighbours * row_bytes);
      row += neighbours;
    }
  };
  return computed(tensor, tensor.type, std::move(shape), std::move(reader));
}

Tensor reorder_columns(const Tensor& tensor, IndexMap source_column) {
  BENTHIC_CHECK(!is_quantized(tensor.type));
  auto reader = [tensor, source_column = std::move(source_column)](uint64_t offset, std::span<std::byte> out) {
    const size_t size = type_info(tensor.type).block_bytes;
    std::vector<size_t> sources(tensor.columns());
    for (int64_t column = 0; column < tensor.columns(); ++column) sources[column] = source_column(column) * size;
    std::vector<std::byte> row(tensor.row_bytes());
    tensor.source->read(offset, out);
    for (; !out.empty(); out = out.subspan(row.size())) {
      std::memcpy(row.data(), out.data(), row.size());
      for (size_t column = 0; column < sources.size(); ++column) {
        std::memcpy(&out[column * size], &row[sources[column]], size);
      }
    }
  };
  return computed(tensor, tensor.type, tensor.shape, std::move(reader));
}

Tensor transposed(const Tensor& tensor) {
  BENTHIC_CHECK(!is_quantized(tensor.type) && tensor.shape.size() == 3);
  auto reader = [tensor](uint64_t offset, std::span<std::byte> out) {
    const size_t size = type_info(tensor.type).block_bytes;
    const size_t columns = tensor.shape[0];
    const size_t rows = tensor.shape[1];
    const size_t matrix_bytes = columns * rows * size;
    const size_t first = offset / matrix_bytes;
    std::span<const std::byte> stack = tensor.source->mapped();
    // A misaligned tensor is not mapped, so the matrices that are needed are read.
    std::vector<std::byte> copy;
    if (stack.empty()) {
      copy.resize(round_up<size_t>(offset % matrix_bytes + out.size(), matrix_bytes));
      tensor.source->read(first * matrix_bytes, copy);
    }
    stack = stack.empty() ? std::span<const std::byte>(copy) : stack.subspan(first * matrix_bytes);
    for (size_t index = offset / size / rows; !out.empty(); ++index, out = out.subspan(rows * size)) {
      const std::byte* column = &stack[(index / columns - first) * matrix_bytes + index % columns * size];
      for (size_t row = 0; row < rows; ++row) std::memcpy(&out[row * size], column + row * columns * size, size);
    }
  };
  return computed(tensor, tensor.type, {tensor.shape[1], tensor.shape[0], tensor.shape[2]}, std::move(reader));
}

Tensor map_values(const Tensor& tensor, float (*function)(float)) {
  auto reader = [tensor, function](uint64_t offset, std::span<std::byte> out) {
    std::vector<float> values(out.size() / sizeof(float));
    tensor.read_floats(static_cast<int64_t>(offset / sizeof(float)) / tensor.columns(), values);
    std::ranges::transform(values, values.begin(), function);
    std::ranges::copy(std::as_bytes(std::span(values)), out.begin());
  };
  return computed(tensor, TensorType::f32, tensor.shape, std::move(reader));
}

Tensor sum_of(const Tensor& left, const Tensor& right) {
  BENTHIC_CHECK(left.columns() == right.columns() && left.rows() == right.rows());
  auto reader = [left, right](uint64_t offset, std::span<std::byte> out) {
    const int64_t first = static_cast<int64_t>(offset / sizeof(float)) / left.columns();
    std::vector<float> values(out.size() / sizeof(float));
    std::vector<float> others(values.size());
    left.read_floats(first, values);
    right.read_floats(first, others);
    std::ranges::transform(values, others, values.begin(), std::plus());
    std::ranges::copy(std::as_bytes(std::span(values)), out.begin());
  };
  return computed(left, TensorType::f32, left.shape, std::move(reader));
}

Tensor as_f32(const Tensor& tensor) {
  return tensor.type == TensorType::f32 ? tensor : map_values(tensor, [](float value) { return value; });
}

Tensor plus_one(const Tensor& tensor) {
  return map_values(tensor, [](float value) { return 1 + value; });
}

}  // namespace benthic
