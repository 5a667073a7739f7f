#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/encode.h"
#include "formats/value.h"

namespace benthic {
namespace {

constexpr int64_t kValuesAtOnce = 1 << 17;
constexpr float kLargestHalf = 65504;

class ConvertedSource final : public TensorSource {
 public:
  ConvertedSource(Tensor original, TensorType type) : original_(std::move(original)), type_(type) {}

  void read(uint64_t offset, std::span<std::byte> out) const override {
    const int64_t columns = original_.columns();
    const uint64_t row_bytes = bytes_for(type_, columns);
    const uint64_t step = std::max<int64_t>(1, kValuesAtOnce / columns) * row_bytes;
    std::vector<float> values;
    for (uint64_t done = 0; done < out.size(); done += step) {
      const std::span<std::byte> piece = out.subspan(done, std::min(step, out.size() - done));
      values.resize(piece.size() / row_bytes * columns);
      original_.read_floats(static_cast<int64_t>((offset + done) / row_bytes), values);
      if (type_ != TensorType::f32 && type_ != TensorType::bf16) check_range(values);
      encode(type_, values, piece);
    }
  }

 private:
  void check_range(std::span<const float> values) const {
    const float limit = is_quantized(type_) ? kLargestQuantizable : kLargestHalf;
    const auto is_beyond = [limit](float value) { return !(std::abs(value) <= limit); };
    // Counting has no early exit, so it is vectorised.
    if (std::ranges::count_if(values, is_beyond) == 0) return;
    const float value = *std::ranges::find_if(values, is_beyond);
    if (!std::isfinite(value)) {
      fail(ErrorKind::malformed, "tensor {} is damaged: it holds the value {}; fetch the model again",
           excerpt(original_.name), value);
    }
    fail(ErrorKind::unsupported, "tensor {} holds the value {}, which is too large for {}; use BF16 or F32",
         excerpt(original_.name), value, type_info(type_).name);
  }

  Tensor original_;
  TensorType type_;
};

}  // namespace

Tensor converted(const Tensor& tensor, TensorType type) {
  if (tensor.type == type) return tensor;
  BENTHIC_CHECK(can_encode(type) && tensor.columns() % type_info(type).block_values == 0);
  return {tensor.name, type, tensor.shape, std::make_shared<ConvertedSource>(tensor, type)};
}

}  // namespace benthic
