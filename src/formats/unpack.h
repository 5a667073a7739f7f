#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "base/half.h"
#include "formats/blocks.h"

// What the unpackers share. Each one's comment lists its block's fields, with their sizes in bytes.

namespace benthic::unpack {

static_assert(std::endian::native == std::endian::little, "model files are read in place");

// Sixteen codes, in one register of any processor.
using Lanes = uint8_t __attribute__((vector_size(16)));

template <class Word>
Word load(const uint8_t* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

inline float load_half(const uint8_t* bytes) { return half_to_float(load<uint16_t>(bytes)); }

// From each of sixteen bytes, `width` bits that start at bit `shift`.
inline Lanes bit_field(const uint8_t* bytes, int shift, int width) {
  const auto mask = static_cast<uint8_t>((1 << width) - 1);
  return (load<Lanes>(bytes) >> shift) & mask;
}

// All ones in lane i if bit i is set.
inline Lanes spread_bits(uint16_t bits) {
  using Words = uint64_t __attribute__((vector_size(16)));
  constexpr uint64_t kEveryByte = 0x0101010101010101;
  const Lanes own_bit{1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  const Words copies{(bits & 255) * kEveryByte, (bits >> 8) * kEveryByte};
  return std::bit_cast<Lanes>((std::bit_cast<Lanes>(copies) & own_bit) == own_bit);
}

inline void set_codes(IntegerBlock& out, int group, Lanes codes) {
  std::memcpy(out.codes.data() + 16 * group, &codes, sizeof codes);
}

void iq4_nl(const uint8_t* block, IntegerBlock& out);
void iq4_xs(const uint8_t* block, IntegerBlock& out);
void mxfp4(const uint8_t* block, IntegerBlock& out);
void iq3_s(const uint8_t* block, IntegerBlock& out);
void iq3_xxs(const uint8_t* block, IntegerBlock& out);
void iq2_s(const uint8_t* block, IntegerBlock& out);
void iq2_xs(const uint8_t* block, IntegerBlock& out);
void iq2_xxs(const uint8_t* block, IntegerBlock& out);
void iq1_m(const uint8_t* block, IntegerBlock& out);
void iq1_s(const uint8_t* block, IntegerBlock& out);

}  // namespace benthic::unpack
