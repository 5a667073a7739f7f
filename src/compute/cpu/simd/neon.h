#pragma once

// 64-bit Arm with the dot product extension. scalar.h says what each primitive means.

#include <arm_neon.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace benthic::cpu::BENTHIC_TABLE::native {

using Float = float __attribute__((vector_size(16)));
using Word = uint32_t __attribute__((vector_size(16)));

constexpr int kFloatTileRows = 6;
constexpr int float_tile_panels(int rows) { return rows <= 1 ? 4 : rows <= 3 ? 2 : 1; }
constexpr int kByteTileRows = 4;
constexpr int kByteTilePanels = 1;
constexpr int kDirectTokens = 1;
constexpr int kStreams = 1;
constexpr int kStreamLead = 4096;

BENTHIC_INLINE uint8x16_t load_128(const void* from) { return vld1q_u8(static_cast<const uint8_t*>(from)); }
BENTHIC_INLINE uint8x8_t load_64(const void* from) { return vld1_u8(static_cast<const uint8_t*>(from)); }

BENTHIC_INLINE Float splat(float value) { return vdupq_n_f32(value); }
BENTHIC_INLINE Word splat(uint32_t value) { return vdupq_n_u32(value); }
BENTHIC_INLINE Float repeat_four(const float* from, int /*lane*/) { return vld1q_f32(from); }
BENTHIC_INLINE Float fused(Float left, Float right, Float addend) { return vfmaq_f32(addend, left, right); }
// Arm's own maximum and minimum treat NaN and the two zeros differently.
BENTHIC_INLINE Float larger(Float left, Float right) { return left > right ? left : right; }
BENTHIC_INLINE Float smaller(Float left, Float right) { return left < right ? left : right; }
BENTHIC_INLINE Float to_float(Word word) { return vcvtq_f32_s32((int32x4_t)word); }
BENTHIC_INLINE Word shift_signed(Word word, int bits) { return (Word)((int32x4_t)word >> bits); }

BENTHIC_INLINE Float low_half_to_float(Word word) { return vcvt_f32_f16((float16x4_t)vmovn_u32(word)); }
BENTHIC_INLINE Float load_halves(const void* from) { return vcvt_f32_f16((float16x4_t)load_64(from)); }
BENTHIC_INLINE void store_halves(void* to, Float value) {
  vst1_u8(static_cast<uint8_t*>(to), (uint8x8_t)vcvt_f16_f32(value));
}
BENTHIC_INLINE Word load_shorts(const void* from) { return vmovl_u16((uint16x4_t)load_64(from)); }
BENTHIC_INLINE void store_shorts(void* to, Word word) {
  vst1_u8(static_cast<uint8_t*>(to), (uint8x8_t)vmovn_u32(word));
}
BENTHIC_INLINE Word load_signed_bytes(const void* from) {
  uint32_t four = 0;
  std::memcpy(&four, from, sizeof four);
  return (Word)vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)vdup_n_u32(four))));
}
BENTHIC_INLINE void store_signed_bytes(void* to, Word word) {
  const uint16x4_t shorts = vmovn_u32(word);
  const uint32_t four = vget_lane_u32((uint32x2_t)vmovn_u16(vcombine_u16(shorts, shorts)), 0);
  std::memcpy(to, &four, sizeof four);
}

template <int kEntries>
BENTHIC_INLINE Word look_up_words(const uint32_t* table, Word index) {
  return Word{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
}

BENTHIC_INLINE Word look_up_bytes(const uint8_t* table, Word indices) {
  return (Word)vqtbl1q_u8(load_128(table), (uint8x16_t)indices);
}

template <uint8_t kValue>
BENTHIC_INLINE Word bits_to_bytes(Word word, int first) {
  const Word source = (Word{0, 4, 8, 12} + first / 8) * 0x01010101;
  const uint8x16_t bytes = vqtbl1q_u8((uint8x16_t)word, (uint8x16_t)source);
  return (Word)vtstq_u8(bytes, (uint8x16_t)splat(0x08040201U << first % 8)) & (0x01010101U * kValue);
}

BENTHIC_INLINE void transpose_words(const std::byte* rows, size_t stride, Word (&out)[4]) {
  const auto row = [&](int index) { return (uint32x4_t)load_128(rows + index * stride); };
  const uint32x4x2_t even = vzipq_u32(row(0), row(2));
  const uint32x4x2_t odd = vzipq_u32(row(1), row(3));
  BENTHIC_UNROLL for (int half = 0; half < 2; ++half) {
    out[2 * half] = vzip1q_u32(even.val[half], odd.val[half]);
    out[2 * half + 1] = vzip2q_u32(even.val[half], odd.val[half]);
  }
}

BENTHIC_INLINE Word add_pair_products(Word sum, Word left, Word right) {
  const int32x4_t low = vmull_s16(vget_low_s16((int16x8_t)left), vget_low_s16((int16x8_t)right));
  return sum + (Word)vpaddq_s32(low, vmull_high_s16((int16x8_t)left, (int16x8_t)right));
}

// The dot product is signed on both sides, so whole bytes lose their 128 here and need no correction.
template <int kMaxCode>
struct Codes {
  static BENTHIC_INLINE Codes prepare(Word word) { return {kMaxCode > 127 ? word ^ 0x80808080 : word}; }
  Word bytes;
};

template <int kMaxCode>
struct DotSum {
  BENTHIC_INLINE void begin(Word start) { sum = kMaxCode > 127 ? Word{} : start; }
  BENTHIC_INLINE void add(Codes<kMaxCode> codes, Word inputs, int /*step*/) {
    sum = (Word)vdotq_s32((int32x4_t)sum, (int8x16_t)codes.bytes, (int8x16_t)inputs);
  }
  BENTHIC_INLINE Word total() const { return sum; }
  BENTHIC_INLINE Word add_scaled_to(Word other, Word scale) const { return other + sum * scale; }

  Word sum{};
};

}  // namespace benthic::cpu::BENTHIC_TABLE::native
