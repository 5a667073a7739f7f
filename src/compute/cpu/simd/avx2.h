#pragma once

// AVX2 with FMA and F16C. scalar.h says what each primitive means.

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

// The byte multiplication saturates on codes above 127.
#define BENTHIC_NO_BYTE_DOT 1
// bits_to_nibbles is cheaper than bits_to_bytes twice.
#define BENTHIC_BITS_TO_NIBBLES 1

namespace benthic::cpu::BENTHIC_TABLE::native {

using Float = float __attribute__((vector_size(32)));
using Word = uint32_t __attribute__((vector_size(32)));
using Shorts = int16_t __attribute__((vector_size(32)));

constexpr int kFloatTileRows = 6;
constexpr int float_tile_panels(int rows) { return rows <= 1 ? 4 : rows <= 3 ? 2 : 1; }
constexpr int kByteTileRows = 4;
constexpr int kByteTilePanels = 1;
constexpr int kDirectTokens = 16;
constexpr int kStreams = 3;
constexpr int kStreamLead = 768;

BENTHIC_INLINE __m256i raw(Word word) { return (__m256i)word; }
BENTHIC_INLINE __m128i load_128(const void* from) { return _mm_loadu_si128(static_cast<const __m128i*>(from)); }
BENTHIC_INLINE __m128i low_shorts(Word word) {
  const __m256i low = raw(word & 0xffff);
  return _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
}

BENTHIC_INLINE Float splat(float value) { return _mm256_set1_ps(value); }
BENTHIC_INLINE Word splat(uint32_t value) { return (Word)_mm256_set1_epi32(static_cast<int>(value)); }
BENTHIC_INLINE Float repeat_four(const float* from, int /*lane*/) {
  return _mm256_broadcast_ps(reinterpret_cast<const __m128*>(from));
}
BENTHIC_INLINE Float fused(Float left, Float right, Float addend) { return _mm256_fmadd_ps(left, right, addend); }
BENTHIC_INLINE Float larger(Float left, Float right) { return _mm256_max_ps(left, right); }
BENTHIC_INLINE Float smaller(Float left, Float right) { return _mm256_min_ps(left, right); }
BENTHIC_INLINE Float to_float(Word word) { return _mm256_cvtepi32_ps(raw(word)); }
BENTHIC_INLINE Word shift_signed(Word word, int bits) { return (Word)_mm256_srai_epi32(raw(word), bits); }

BENTHIC_INLINE Float low_half_to_float(Word word) { return _mm256_cvtph_ps(low_shorts(word)); }
BENTHIC_INLINE Float load_halves(const void* from) { return _mm256_cvtph_ps(load_128(from)); }
BENTHIC_INLINE void store_halves(void* to, Float value) {
  _mm_storeu_si128(static_cast<__m128i*>(to), _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}
BENTHIC_INLINE Word load_shorts(const void* from) { return (Word)_mm256_cvtepu16_epi32(load_128(from)); }
BENTHIC_INLINE void store_shorts(void* to, Word word) { _mm_storeu_si128(static_cast<__m128i*>(to), low_shorts(word)); }
BENTHIC_INLINE Word load_signed_bytes(const void* from) { return (Word)_mm256_cvtepi8_epi32(_mm_loadu_si64(from)); }
BENTHIC_INLINE void store_signed_bytes(void* to, Word word) {
  const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(raw(word)), _mm256_extracti128_si256(raw(word), 1));
  _mm_storeu_si64(to, _mm_packs_epi16(shorts, shorts));
}

// Slow on AMD's processors, but eight loads and their blends are slower.
template <int kEntries>
BENTHIC_INLINE Word look_up_words(const uint32_t* table, Word index) {
  return (Word)_mm256_i32gather_epi32(reinterpret_cast<const int*>(table), raw(index), 4);
}

BENTHIC_INLINE Word look_up_bytes(const uint8_t* table, Word indices) {
  return (Word)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_128(table)), raw(indices));
}

template <uint8_t kValue>
BENTHIC_INLINE Word bits_to_bytes(Word word, int first) {
  const Word source = (Word{0, 4, 8, 12, 0, 4, 8, 12} + first / 8) * 0x01010101;
  const Word bits = splat(0x08040201U << first % 8);
  const Word chosen = (Word)_mm256_shuffle_epi8(raw(word), raw(source)) & bits;
  return (Word)_mm256_cmpeq_epi8(raw(chosen), raw(bits)) & (0x01010101U * kValue);
}

// Bits first + i and first + 4 + i become bits 3 and 7 of byte i. `first` is a multiple of eight.
BENTHIC_INLINE Word bits_to_nibbles(Word word, int first) {
  const Word source = (Word{0, 4, 8, 12, 0, 4, 8, 12} + first / 8) * 0x01010101;
  const Word chosen = (Word)_mm256_shuffle_epi8(raw(word), raw(source)) & 0x88442211;
  // Each half is shifted by the distances of both its bytes at once, and no two bits meet.
  return (Word)_mm256_mullo_epi16(raw(chosen), raw(splat(0x0003000cU))) & 0x88888888;
}

BENTHIC_INLINE void transpose_words(const std::byte* rows, size_t stride, Word (&out)[4]) {
  __m256i halves[4];
  BENTHIC_UNROLL for (int row = 0; row < 4; ++row) {
    halves[row] = _mm256_set_m128i(load_128(rows + (row + 4) * stride), load_128(rows + row * stride));
  }
  const __m256i low[] = {_mm256_unpacklo_epi32(halves[0], halves[1]), _mm256_unpacklo_epi32(halves[2], halves[3])};
  const __m256i high[] = {_mm256_unpackhi_epi32(halves[0], halves[1]), _mm256_unpackhi_epi32(halves[2], halves[3])};
  out[0] = (Word)_mm256_unpacklo_epi64(low[0], low[1]);
  out[1] = (Word)_mm256_unpackhi_epi64(low[0], low[1]);
  out[2] = (Word)_mm256_unpacklo_epi64(high[0], high[1]);
  out[3] = (Word)_mm256_unpackhi_epi64(high[0], high[1]);
}

BENTHIC_INLINE Word add_pair_products(Word sum, Word left, Word right) {
  return sum + (Word)_mm256_madd_epi16(raw(left), raw(right));
}

// The low half of each word, in both halves.
BENTHIC_INLINE Word doubled(Word word) {
  return (Word)_mm256_shuffle_epi8(raw(word), raw(Word{0, 4, 8, 12, 0, 4, 8, 12} * 0x01010101 + 0x01000100));
}

// Stops the compiler from doing every multiplication first and spilling the products.
BENTHIC_INLINE void settle(Word& sum) { asm volatile("" : "+x"(sum)); }

template <int kMaxCode>
struct Codes {
  static BENTHIC_INLINE Codes prepare(Word word) { return {word}; }
  Word bytes;
};

// Products are summed in 16 bits for as many steps as cannot overflow, which saves most of the widening.
template <int kMaxCode>
struct DotSum {
  static constexpr int kDepth = kMaxCode <= 16 ? 8 : kMaxCode <= 32 ? 4 : kMaxCode <= 64 ? 2 : 1;

  BENTHIC_INLINE void begin(Word start) {
    wide = start;
    only_narrow = false;
  }
  BENTHIC_INLINE void add(Codes<kMaxCode> codes, Word inputs, int step) {
    const __m256i products = _mm256_maddubs_epi16(raw(codes.bytes), raw(inputs));
    if (step % kDepth == 0 && step > 0) {
      begin(total());
      settle(wide);
    }
    if (step % kDepth == 0) {
      narrow = (Word)products;
    } else {
      // With the intrinsic, g++ 12 does every multiplication first and spills the products, or moves the sums about.
      asm volatile("vpaddw %1, %0, %0" : "+x"(narrow) : "x"(products));
    }
  }
  BENTHIC_INLINE Word total() const { return add_pair_products(wide, narrow, splat(0x00010001U)); }
  BENTHIC_INLINE Word add_scaled_to(Word sum, Word scale) const {
    sum = only_narrow ? add_pair_products(sum, narrow, doubled(scale)) : sum + total() * scale;
    settle(sum);
    return sum;
  }

  Word wide{};
  Word narrow{};
  bool only_narrow = true;  // known when compiling
};

template <>
struct Codes<255> {
  static BENTHIC_INLINE Codes prepare(Word word) { return {word ^ 0x80808080}; }
  Word signed_bytes;
};

// Whole bytes would saturate, so their signs move to the inputs. Being signed, they need no start.
template <>
struct DotSum<255> {
  BENTHIC_INLINE void begin(Word /*start*/) {}
  BENTHIC_INLINE void add(Codes<255> codes, Word inputs, int step) {
    const __m256i bytes = raw(codes.signed_bytes);
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(bytes), _mm256_sign_epi8(raw(inputs), bytes));
    wide = add_pair_products(step == 0 ? Word{} : wide, (Word)pairs, splat(0x00010001U));
    settle(wide);
  }
  BENTHIC_INLINE Word total() const { return wide; }
  BENTHIC_INLINE Word add_scaled_to(Word sum, Word scale) const { return sum + wide * scale; }

  Word wide{};
};

}  // namespace benthic::cpu::BENTHIC_TABLE::native
