#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "formats/tensor_type.h"

namespace benthic {

// What a block of any quantised type reduces to. With g = i / 16, weight i of the block is
//
//     scale * scales[g] * codes[i] + offset * offsets[g]
//
// A block of 32 values uses the front of each array; its `scales` are 1, and so are its `offsets` if it has any.
// `scale` and `offset` are the file's 16-bit floats (MXFP4: its power of two), times a signed power of two:
// the K types' offset is minus their `dmin`, and the IQ1, IQ2 and IQ3 types move their fractions into `scale`.
struct IntegerBlock {
  std::array<int8_t, 256> codes;
  std::array<int8_t, 16> scales;
  std::array<int8_t, 16> offsets;
  float scale;
  float offset;
};

// Only these types set `offset` and `offsets`.
constexpr bool has_offsets(TensorType type) {
  using enum TensorType;
  return type == q4_1 || type == q5_1 || type == q2_k || type == q4_k || type == q5_k;
}

void unpack_block(TensorType type, const std::byte* block, IntegerBlock& out);

// Decodes whole blocks of any type.
void decode(TensorType type, std::span<const std::byte> bytes, std::span<float> out);

}  // namespace benthic
