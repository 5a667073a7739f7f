#include "formats/tensor.h"

#include <algorithm>

#include "base/error.h"

namespace benthic {
namespace {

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

Tensor tensor_in_memory(std::string name, TensorType type, std::vector<int64_t> shape, std::vector<std::byte> bytes) {
  Tensor tensor{std::move(name), type, std::move(shape)};
  BENTHIC_CHECK(tensor.bytes() == bytes.size());
  tensor.source = std::make_shared<MemorySource>(std::move(bytes));
  return tensor;
}

}  // namespace benthic
