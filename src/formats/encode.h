#pragma once

#include <cstddef>
#include <span>

#include "formats/tensor.h"

namespace benthic {

// The float types, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K and Q6_K.
bool can_encode(TensorType type);

// Beyond this magnitude, a block's 16-bit scale or offset could overflow.
inline constexpr float kLargestQuantizable = 32768;

// Encodes whole blocks. The bytes are the same on every processor.
void encode(TensorType type, std::span<const float> values, std::span<std::byte> out);

// The same tensor in another type, encoded whenever it is read. Its rows must be whole blocks of that type.
// Reading it throws at a value that the type cannot hold.
Tensor converted(const Tensor& tensor, TensorType type);

}  // namespace benthic
