#include <cstring>

#include "base/error.h"
#include "base/half.h"
#include "formats/blocks.h"

namespace benthic {
namespace {

template <float (*kWiden)(uint16_t)>
void widen(const std::byte* __restrict bytes, size_t count, float* __restrict out) {
  for (size_t index = 0; index < count; ++index) {
    uint16_t bits = 0;
    std::memcpy(&bits, bytes + 2 * index, sizeof bits);
    out[index] = kWiden(bits);
  }
}

template <bool kHasOffsets>
void expand(const IntegerBlock& block, int values, float* __restrict out) {
  for (int group = 0; group < values / 16; ++group) {
    const float scale = block.scale * static_cast<float>(block.scales[group]);
    const float offset = kHasOffsets ? block.offset * static_cast<float>(block.offsets[group]) : 0;
    for (int index = 16 * group; index < 16 * group + 16; ++index) {
      const float scaled = scale * static_cast<float>(block.codes[index]);
      out[index] = kHasOffsets ? scaled + offset : scaled;
    }
  }
}

}  // namespace

void decode(TensorType type, std::span<const std::byte> bytes, std::span<float> out) {
  const TypeInfo& info = type_info(type);
  BENTHIC_CHECK(out.size() % info.block_values == 0 && bytes.size() >= bytes_for(type, out.size()));
  if (out.empty()) return;
  if (type == TensorType::f32) {
    std::memcpy(out.data(), bytes.data(), out.size_bytes());
  } else if (type == TensorType::f16) {
    widen<half_to_float>(bytes.data(), out.size(), out.data());
  } else if (type == TensorType::bf16) {
    widen<bfloat_to_float>(bytes.data(), out.size(), out.data());
  } else {
    const auto expand_block = has_offsets(type) ? expand<true> : expand<false>;
    IntegerBlock block;
    const std::byte* next = bytes.data();
    for (size_t start = 0; start < out.size(); start += info.block_values, next += info.block_bytes) {
      unpack_block(type, next, block);
      expand_block(block, info.block_values, &out[start]);
    }
  }
}

}  // namespace benthic
