// The layouts are described in unpack.cpp.

#include "formats/pack.h"

#include <cstring>

#include "base/error.h"
#include "base/half.h"

namespace benthic {
namespace {

template <class Word>
void store(Word word, uint8_t* out) {
  std::memcpy(out, &word, sizeof word);
}

void store_half(float value, uint8_t* out) { store(float_to_half(value), out); }

// Byte i takes `kWidth` bits from each of the codes i, i + stride, i + 2 * stride..., from its lowest bits up.
// They are the bits from `shift` on of the code plus `zero`.
template <int kWidth>
void store_plane(const int8_t* codes, int stride, int zero, int shift, uint8_t* __restrict out) {
  for (int index = 0; index < stride; ++index) {
    uint8_t byte = 0;
    for (int part = 0; part < 8 / kWidth; ++part) {
      const auto code = static_cast<uint8_t>(codes[index + part * stride] + zero);
      byte |= (code >> shift & ((1 << kWidth) - 1)) << (part * kWidth);
    }
    out[index] = byte;
  }
}

template <int kBits, bool kHasOffset>
void pack_small(const IntegerBlock& block, uint8_t* out) {
  constexpr int kZero = kHasOffset ? 0 : 1 << (kBits - 1);
  store_half(block.scale, out);
  if (kHasOffset) store_half(block.offset, out + 2);
  out += kHasOffset ? 4 : 2;
  if (kBits == 5) {
    uint32_t fifth_bits = 0;
    for (int index = 0; index < 32; ++index)
      fifth_bits |= static_cast<uint32_t>((block.codes[index] + kZero) >> 4) << index;
    store(fifth_bits, out);
    out += sizeof fifth_bits;
  }
  store_plane<4>(block.codes.data(), 16, kZero, 0, out);
}

void pack_q8_0(const IntegerBlock& block, uint8_t* out) {
  store_half(block.scale, out);
  std::memcpy(out + 2, block.codes.data(), 32);
}

template <int kBits>
void pack_q4_or_q5_k(const IntegerBlock& block, uint8_t* out) {
  store_half(block.scale, out);
  store_half(-block.offset, out + 2);
  for (int index = 0; index < 4; ++index) {
    const int early = 2 * index;
    const int late = early + 8;
    out[4 + index] = block.scales[early] | block.scales[late] >> 4 << 6;
    out[8 + index] = block.offsets[early] | block.offsets[late] >> 4 << 6;
    out[12 + index] = (block.scales[late] & 15) | (block.offsets[late] & 15) << 4;
  }
  if (kBits == 5) store_plane<1>(block.codes.data(), 32, 0, 4, out + 16);
  uint8_t* nibbles = out + (kBits == 5 ? 48 : 16);
  for (int quarter = 0; quarter < 4; ++quarter)
    store_plane<4>(&block.codes[64 * quarter], 32, 0, 0, nibbles + 32 * quarter);
}

void pack_q6_k(const IntegerBlock& block, uint8_t* out) {
  for (int half = 0; half < 2; ++half) {
    store_plane<4>(&block.codes[128 * half], 64, 32, 0, out + 64 * half);
    store_plane<2>(&block.codes[128 * half], 32, 32, 4, out + 128 + 32 * half);
  }
  std::memcpy(out + 192, block.scales.data(), 16);
  store_half(block.scale, out + 208);
}

}  // namespace

void pack_block(TensorType type, const IntegerBlock& block, std::byte* out) {
  using enum TensorType;
  auto* bytes = reinterpret_cast<uint8_t*>(out);
  // clang-format off
  switch (type) {
    case q4_0: return pack_small<4, false>(block, bytes);
    case q4_1: return pack_small<4, true>(block, bytes);
    case q5_0: return pack_small<5, false>(block, bytes);
    case q5_1: return pack_small<5, true>(block, bytes);
    case q8_0: return pack_q8_0(block, bytes);
    case q4_k: return pack_q4_or_q5_k<4>(block, bytes);
    case q5_k: return pack_q4_or_q5_k<5>(block, bytes);
    default: break;
  }
  // clang-format on
  BENTHIC_CHECK(type == q6_k);
  pack_q6_k(block, bytes);
}

}  // namespace benthic
