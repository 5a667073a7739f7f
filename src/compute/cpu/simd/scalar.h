#pragma once

// The primitives of a kernel table, one lane at a time. This file says what each one means; the files beside it give
// the same bits on wider vectors. Kernels use them through lanes.h.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/half.h"

#define BENTHIC_SCALAR_TABLE 1

namespace benthic::cpu::BENTHIC_TABLE::native {

using Float = float;
using Word = uint32_t;

// How much of a product stays in registers at once: panels of 16 outputs by rows of inputs.
constexpr int kFloatTileRows = 1;
constexpr int float_tile_panels(int /*rows*/) { return 1; }
constexpr int kByteTileRows = 1;
constexpr int kByteTilePanels = 1;
// The most tokens of a product that keeps its weights in registers.
constexpr int kDirectTokens = 1;
// The places from which one thread reads side by side when decoding, and how many bytes ahead it requests weights.
constexpr int kStreams = 1;
constexpr int kStreamLead = 4096;

template <class Value>
inline Value read(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

inline Float splat(float value) { return value; }
inline Word splat(uint32_t value) { return value; }
// Lane i is from[i % 4], where the first lane is `lane`. For a vector that is always a multiple of four.
inline Float repeat_four(const float* from, int lane) { return from[lane % 4]; }
inline Float fused(Float left, Float right, Float addend) { return __builtin_fmaf(left, right, addend); }
inline Float larger(Float left, Float right) { return left > right ? left : right; }
inline Float smaller(Float left, Float right) { return left < right ? left : right; }
// The word is read as signed, here and in the next function.
inline Float to_float(Word word) { return static_cast<float>(static_cast<int32_t>(word)); }
inline Word shift_signed(Word word, int bits) { return static_cast<Word>(static_cast<int32_t>(word) >> bits); }

inline Float low_half_to_float(Word word) { return half_to_float(static_cast<uint16_t>(word)); }
inline Float load_halves(const void* from) { return half_to_float(read<uint16_t>(from)); }
inline void store_halves(void* to, Float value) { *static_cast<uint16_t*>(to) = float_to_half(value); }
inline Word load_shorts(const void* from) { return read<uint16_t>(from); }
inline void store_shorts(void* to, Word word) { *static_cast<uint16_t*>(to) = static_cast<uint16_t>(word); }
inline Word load_signed_bytes(const void* from) { return static_cast<Word>(int32_t{read<int8_t>(from)}); }
// The word, read as signed, fits in a byte.
inline void store_signed_bytes(void* to, Word word) { *static_cast<int8_t*>(to) = static_cast<int8_t>(word); }

template <int kEntries>
inline Word look_up_words(const uint32_t* table, Word index) {
  return table[index];
}

// Replaces each byte, which is below 16, by that entry of the table.
inline Word look_up_bytes(const uint8_t* table, Word indices) {
  Word result = 0;
  for (int bit = 0; bit < 32; bit += 8) result |= Word{table[(indices >> bit) & 15]} << bit;
  return result;
}

// Byte i is kValue if bit first + i of the word is set, and otherwise zero. `first` is a multiple of four.
template <uint8_t kValue>
inline Word bits_to_bytes(Word word, int first) {
  return ((((word >> first) & 15) * 0x00204081) & 0x01010101) * kValue;
}

// Each lane takes the four words at rows + lane * stride.
inline void transpose_words(const std::byte* rows, size_t /*stride*/, Word (&out)[4]) {
  std::memcpy(out, rows, sizeof out);
}

// Adds the products of the two signed 16-bit halves.
inline Word add_pair_products(Word sum, Word left, Word right) {
  return sum + static_cast<Word>(static_cast<int16_t>(left) * static_cast<int16_t>(right)) +
         static_cast<Word>(static_cast<int16_t>(left >> 16) * static_cast<int16_t>(right >> 16));
}

// Four unsigned bytes, none above kMaxCode, in the form that DotSum multiplies fastest.
template <int kMaxCode>
struct Codes {
  static Codes prepare(Word word) { return {word}; }
  Word bytes;
};

// An exact sum of codes times signed bytes from -127 to 127. It takes at most eight steps, numbered from zero.
// It starts from zero unless begin() is called.
// Codes above 127 always stand for code - 128, so with them `start` is -128 times the sum of all the signed bytes.
template <int kMaxCode>
struct DotSum {
  void begin(Word start) { sum = start; }
  void add(Codes<kMaxCode> codes, Word inputs, int /*step*/) {
    for (int bit = 0; bit < 32; bit += 8) {
      sum += static_cast<Word>(static_cast<uint8_t>(codes.bytes >> bit) * static_cast<int8_t>(inputs >> bit));
    }
  }
  Word total() const { return sum; }
  // The scale is signed, and fits in 16 bits.
  Word add_scaled_to(Word other, Word scale) const { return other + sum * scale; }

  Word sum{};
};

}  // namespace benthic::cpu::BENTHIC_TABLE::native
