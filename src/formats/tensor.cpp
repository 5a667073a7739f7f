#include "formats/tensor.h"

#include <algorithm>

#include "base/error.h"
#include "formats/blocks.h"

namespace benthic {
namespace {

constexpr uint64_t kReadBytes = 96 << 10;  // stays in the cache until it is decoded

class MemorySource final : public TensorSource {
 public:
  explicit MemorySource(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {}
  void read(uint64_t offset, std::span<std::byte> out) const override {
    std::copy_n(bytes_.data() + offset, out.size(), out.data());
  }
  std::span<const std::byte> mapped() const override { return bytes_; }

 private:
  std::vector<std::byte> bytes_;
};

}  // namespace

int64_t Tensor::rows() const {
  int64_t count = 1;
  for (size_t axis = 1; axis < shape.size(); ++axis) count *= shape[axis];
  return count;
}

void Tensor::read_floats(int64_t first, std::span<float> out) const {
  const auto count = static_cast<int64_t>(out.size()) / columns();
  BENTHIC_CHECK(out.size() % columns() == 0 && first >= 0 && first + count <= rows());
  const uint64_t stride = row_bytes();
  if (type == TensorType::f32) return source->read(first * stride, std::as_writable_bytes(out));

  const int64_t rows_at_once = std::max<int64_t>(1, static_cast<int64_t>(kReadBytes / stride));
  std::vector<std::byte> bytes;
  for (int64_t row = 0; row < count; row += rows_at_once) {
    const int64_t taken = std::min(rows_at_once, count - row);
    bytes.resize(taken * stride);
    source->read((first + row) * stride, bytes);
    decode(type, bytes, out.subspan(row * columns(), taken * columns()));
  }
}

std::vector<float> Tensor::floats() const {
  std::vector<float> values(rows() * columns());
  read_floats(0, values);
  return values;
}

std::string describe_shape(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", size);
  return "[" + text + "]";
}

Tensor tensor_in_memory(std::string name, TensorType type, std::vector<int64_t> shape, std::vector<std::byte> bytes) {
  Tensor tensor{std::move(name), type, std::move(shape)};
  BENTHIC_CHECK(tensor.bytes() == bytes.size());
  tensor.source = std::make_shared<MemorySource>(std::move(bytes));
  return tensor;
}

}  // namespace benthic
