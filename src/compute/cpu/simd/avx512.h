#pragma once

// AVX-512 with VNNI. scalar.h says what each primitive means.

#include <cstddef>
#include <cstdint>

#ifdef BENTHIC_EMULATE_AVX512
#include BENTHIC_EMULATE_AVX512
#else
// g++ 12 takes the deliberately undefined operands inside these intrinsics for mistakes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

namespace benthic::cpu::BENTHIC_TABLE::native {

using Float = float __attribute__((vector_size(64)));
using Word = uint32_t __attribute__((vector_size(64)));

constexpr int kFloatTileRows = 8;
constexpr int float_tile_panels(int rows) { return rows <= 6 ? 4 : 2; }
constexpr int kByteTileRows = 6;
constexpr int kByteTilePanels = 2;
constexpr int kDirectTokens = 1;
constexpr int kStreams = 1;
constexpr int kStreamLead = 4096;

BENTHIC_INLINE __m512i raw(Word word) { return (__m512i)word; }
BENTHIC_INLINE __m128i load_128(const void* from) { return _mm_loadu_si128(static_cast<const __m128i*>(from)); }
BENTHIC_INLINE __m256i load_256(const void* from) { return _mm256_loadu_si256(static_cast<const __m256i*>(from)); }

BENTHIC_INLINE Float splat(float value) { return _mm512_set1_ps(value); }
BENTHIC_INLINE Word splat(uint32_t value) { return (Word)_mm512_set1_epi32(static_cast<int>(value)); }
BENTHIC_INLINE Float repeat_four(const float* from, int /*lane*/) { return _mm512_broadcast_f32x4(_mm_loadu_ps(from)); }
BENTHIC_INLINE Float fused(Float left, Float right, Float addend) { return _mm512_fmadd_ps(left, right, addend); }
BENTHIC_INLINE Float larger(Float left, Float right) { return _mm512_max_ps(left, right); }
BENTHIC_INLINE Float smaller(Float left, Float right) { return _mm512_min_ps(left, right); }
BENTHIC_INLINE Float to_float(Word word) { return _mm512_cvtepi32_ps(raw(word)); }
BENTHIC_INLINE Word shift_signed(Word word, int bits) { return (Word)_mm512_srai_epi32(raw(word), bits); }

BENTHIC_INLINE Float low_half_to_float(Word word) { return _mm512_cvtph_ps(_mm512_cvtepi32_epi16(raw(word))); }
BENTHIC_INLINE Float load_halves(const void* from) { return _mm512_cvtph_ps(load_256(from)); }
BENTHIC_INLINE void store_halves(void* to, Float value) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}
BENTHIC_INLINE Word load_shorts(const void* from) { return (Word)_mm512_cvtepu16_epi32(load_256(from)); }
BENTHIC_INLINE void store_shorts(void* to, Word word) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), _mm512_cvtepi32_epi16(raw(word)));
}
BENTHIC_INLINE Word load_signed_bytes(const void* from) { return (Word)_mm512_cvtepi8_epi32(load_128(from)); }
BENTHIC_INLINE void store_signed_bytes(void* to, Word word) {
  _mm_storeu_si128(static_cast<__m128i*>(to), _mm512_cvtepi32_epi8(raw(word)));
}

// A gather is slower than eight permutes, so small tables are searched by halves.
template <int kEntries>
BENTHIC_INLINE Word look_up_words(const uint32_t* table, Word index) {
  if constexpr (kEntries > 256) {
    return (Word)_mm512_i32gather_epi32(raw(index), table, 4);
  } else if constexpr (kEntries == 32) {
    return (Word)_mm512_permutex2var_epi32(_mm512_loadu_si512(table), raw(index), _mm512_loadu_si512(table + 16));
  } else {
    constexpr uint32_t kHalf = kEntries / 2;
    return (Word)_mm512_mask_blend_epi32(_mm512_test_epi32_mask(raw(index), raw(splat(kHalf))),
                                         raw(look_up_words<kHalf>(table, index)),
                                         raw(look_up_words<kHalf>(table + kHalf, index)));
  }
}

BENTHIC_INLINE Word look_up_bytes(const uint8_t* table, Word indices) {
  return (Word)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(load_128(table)), raw(indices));
}

template <uint8_t kValue>
BENTHIC_INLINE Word bits_to_bytes(Word word, int first) {
  const Word nibbles = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const Word spread = ((nibbles * 0x00204081) & 0x01010101) * kValue;
  return (Word)_mm512_permutexvar_epi32(raw(word >> first), raw(spread));
}

BENTHIC_INLINE void transpose_words(const std::byte* rows, size_t stride, Word (&out)[4]) {
  __m512i quarters[4];
  BENTHIC_UNROLL for (int row = 0; row < 4; ++row) {
    __m512i four = _mm512_broadcast_i32x4(load_128(rows + row * stride));
    four = _mm512_mask_broadcast_i32x4(four, 0x00f0, load_128(rows + (row + 4) * stride));
    four = _mm512_mask_broadcast_i32x4(four, 0x0f00, load_128(rows + (row + 8) * stride));
    quarters[row] = _mm512_mask_broadcast_i32x4(four, 0xf000, load_128(rows + (row + 12) * stride));
  }
  const __m512i low[] = {_mm512_unpacklo_epi32(quarters[0], quarters[1]),
                         _mm512_unpacklo_epi32(quarters[2], quarters[3])};
  const __m512i high[] = {_mm512_unpackhi_epi32(quarters[0], quarters[1]),
                          _mm512_unpackhi_epi32(quarters[2], quarters[3])};
  out[0] = (Word)_mm512_unpacklo_epi64(low[0], low[1]);
  out[1] = (Word)_mm512_unpackhi_epi64(low[0], low[1]);
  out[2] = (Word)_mm512_unpacklo_epi64(high[0], high[1]);
  out[3] = (Word)_mm512_unpackhi_epi64(high[0], high[1]);
}

BENTHIC_INLINE Word add_pair_products(Word sum, Word left, Word right) {
  return (Word)_mm512_dpwssd_epi32(raw(sum), raw(left), raw(right));
}

template <int kMaxCode>
struct Codes {
  static BENTHIC_INLINE Codes prepare(Word word) { return {word}; }
  Word bytes;
};

template <int kMaxCode>
struct DotSum {
  BENTHIC_INLINE void begin(Word start) { sum = start; }
  BENTHIC_INLINE void add(Codes<kMaxCode> codes, Word inputs, int /*step*/) {
#ifdef BENTHIC_EMULATE_AVX512
    sum = (Word)_mm512_dpbusd_epi32(raw(sum), raw(codes.bytes), raw(inputs));
#else
    // With the intrinsic, g++ 12 copies every sum to another register and back. Being volatile keeps the steps of a
    // tile interleaved as they are written.
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(codes.bytes), "v"(inputs));
#endif
  }
  BENTHIC_INLINE Word total() const { return sum; }
  BENTHIC_INLINE Word add_scaled_to(Word other, Word scale) const { return other + sum * scale; }

  Word sum{};
};

}  // namespace benthic::cpu::BENTHIC_TABLE::native
