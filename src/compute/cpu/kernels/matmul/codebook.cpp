// The unpackers of the IQ1, IQ2 and IQ3 types. Each comment gives the block's layout in the file. A codebook entry
// gives each value's level, a flag bit (its sign, or IQ1's direction of shift) joins it as bit 3, and the result
// chooses the code from a table of sixteen.

#include "compute/cpu/kernels/matmul/quantized.h"
#include "compute/cpu/kernels/table.h"
#include "compute/cpu/level_grids.h"

namespace benthic::cpu::BENTHIC_TABLE {
namespace {

// 8 * level + 1, or - 1 under the flag, plus 16.
constexpr uint8_t kIq1Codes[16] = {9, 17, 25, 0, 0, 0, 0, 0, 7, 15, 23};
// Plus 64.
constexpr uint8_t kIq2Codes[16] = {72, 89, 107, 0, 0, 0, 0, 0, 56, 39, 21};
constexpr uint8_t kIq3XxsCodes[16] = {68, 76, 84, 92, 100, 108, 116, 126, 60, 52, 44, 36, 28, 20, 12, 2};
// Plus 16.
constexpr uint8_t kIq3SCodes[16] = {17, 19, 21, 23, 25, 27, 29, 31, 15, 13, 11, 9, 7, 5, 3, 1};

constexpr BlockShape shape(int group, int zero) {
  return {.values = 256, .group = group, .max_code = 2 * zero - 1, .zero = zero};
}

// A group's scale is an odd number.
BENTHIC_INLINE Words odd(Words stored) { return stored + stored + splat_word(1); }

BENTHIC_INLINE Words signed_quad(const uint8_t* codes, Words levels, Words signs, int first_sign) {
  return look_up_bytes(codes, levels | bits_to_bytes<8>(signs, first_sign));
}

BENTHIC_INLINE void iq2_octet(Words entry, Words signs, int first_sign, Words (&out)[2]) {
#ifdef BENTHIC_BITS_TO_NIBBLES
  BENTHIC_EACH_PART entry.parts[part] |= native::bits_to_nibbles(signs.parts[part], first_sign);
  out[0] = look_up_bytes(kIq2Codes, entry & 0x0f0f0f0f);
  out[1] = look_up_bytes(kIq2Codes, (entry >> 4) & 0x0f0f0f0f);
#else
  out[0] = signed_quad(kIq2Codes, entry & 0x0f0f0f0f, signs, first_sign);
  out[1] = signed_quad(kIq2Codes, (entry >> 4) & 0x0f0f0f0f, signs, first_sign + 4);
#endif
}

template <int kWords>
BENTHIC_INLINE Words iq3_levels(const uint32_t* grid, Words low_bits, Words top_bit) {
  return (look_up_words<kWords>(grid, low_bits) >> (top_bit << 2)) & 0x0f0f0f0f;
}

// `shift` is 0 or 1.
BENTHIC_INLINE void iq1_octet(Words index, Words shift, Words (&out)[2]) {
  const Words entry = look_up_words<2048>(kLevelGrids.iq1, index) | ((splat_word(0) - shift) & 0x88888888);
  out[0] = look_up_bytes(kIq1Codes, entry & 0x0f0f0f0f);
  out[1] = look_up_bytes(kIq1Codes, (entry >> 4) & 0x0f0f0f0f);
}

// Gives each byte of seven signs its eighth, which makes the number of negative values even.
BENTHIC_INLINE Words complete_signs(Words sevens) {
  Words parity = sevens ^ ((sevens << 4) & 0xf0f0f0f0);
  parity = parity ^ parity << 2;
  return sevens | ((parity ^ parity << 1) & 0x80808080);
}

// The 32 signs in the low 28 bits of a word.
BENTHIC_INLINE Words signs_of_group(Words word) {
  const Words halves = (word & 0x3fff) | ((word << 2) & 0x3fff0000);
  return complete_signs((halves & 0x007f007f) | ((halves << 1) & 0x7f007f00));
}

// scale; for each group, a word of four indices and a word of signs under its scale
struct Iq2Xxs : Packed<66> {
  static constexpr BlockShape kShape = shape(32, 64);
  BENTHIC_INLINE void octet(int index, Words (&out)[2]) const {
    const Words entry = look_up_words<256>(kLevelGrids.iq2_xxs, bits(index / 4 * 64 + index % 4 * 8, 8));
    iq2_octet(entry, signs_of_group(word(index / 4 * 2 + 1)), index % 4 * 8, out);
  }
  BENTHIC_INLINE Words group_scale(int group) const { return odd(word(2 * group + 1) >> 28); }
  BENTHIC_INLINE Floats scale() const { return loose_half() * splat(0.125F); }
};

// scale; for each octet, an index of nine bits under seven signs; nibbles of group scales
struct Iq2Xs : Packed<74> {
  static constexpr BlockShape kShape = shape(16, 64);
  BENTHIC_INLINE void octet(int index, Words (&out)[2]) const {
    const Words signs = complete_signs((word(index / 2) >> 9) & 0x007f007f);
    iq2_octet(look_up_words<512>(kLevelGrids.iq2_xs, bits(16 * index, 9)), signs, index % 2 * 16, out);
  }
  BENTHIC_INLINE Words group_scale(int group) const { return odd(bits(16 * 32 + 4 * group, 4)); }
  BENTHIC_INLINE Floats scale() const { return loose_half() * splat(0.125F); }
};

// scale, the indices' low bytes, signs, the indices' upper two bits, nibbles of group scales
struct Iq2S : Packed<82> {
  static constexpr BlockShape kShape = shape(16, 64);
  BENTHIC_INLINE void octet(int index, Words (&out)[2]) const {
    const Words entry = look_up_words<1024>(kLevelGrids.iq2_s, bits(8 * index, 8) | bits(16 * 32 + 2 * index, 2) << 8);
    iq2_octet(entry, word(8 + index / 4), index % 4 * 8, out);
  }
  BENTHIC_INLINE Words group_scale(int group) const { return odd(bits(18 * 32 + 4 * group, 4)); }
  BENTHIC_INLINE Floats scale() const { return loose_half() * splat(0.125F); }
};

// scale; an index for each quad; for each group, a word of signs under its scale
struct Iq3Xxs : Packed<98> {
  static constexpr BlockShape kShape = shape(32, 64);
  BENTHIC_INLINE Words quad(int index) const {
    const Words levels = iq3_levels<128>(kLevelGrids.iq3_xxs, bits(8 * index, 7), bits(8 * index + 7, 1));
    return signed_quad(kIq3XxsCodes, levels, signs_of_group(word(16 + index / 8)), index % 8 * 4);
  }
  BENTHIC_INLINE Words group_scale(int group) const { return odd(word(16 + group) >> 28); }
  BENTHIC_INLINE Floats scale() const { return loose_half() * splat(0.25F); }
};

// scale, the indices' low bytes, their ninth bits, signs, nibbles of group scales
struct Iq3S : Packed<110> {
  static constexpr BlockShape kShape = shape(32, 16);
  BENTHIC_INLINE Words quad(int index) const {
    const Words levels = iq3_levels<256>(kLevelGrids.iq3_s, bits(8 * index, 8), bits(16 * 32 + index, 1));
    return signed_quad(kIq3SCodes, levels, word(18 + index / 8), index % 8 * 4);
  }
  BENTHIC_INLINE Words group_scale(int group) const { return odd(bits(26 * 32 + 4 * group, 4)); }
  BENTHIC_INLINE Floats scale() const { return loose_half(); }
};

// scale; the indices' low bytes; for each group, 16 bits: four times three upper bits, its scale, its shift
struct Iq1S : Packed<50> {
  static constexpr BlockShape kShape = shape(32, 16);
  BENTHIC_INLINE void octet(int index, Words (&out)[2]) const {
    const int group_bit = 8 * 32 + index / 4 * 16;
    iq1_octet(bits(8 * index, 8) | bits(group_bit + index % 4 * 3, 3) << 8, bits(group_bit + 15, 1), out);
  }
  BENTHIC_INLINE Words group_scale(int group) const { return odd(bits(8 * 32 + 16 * group + 12, 3)); }
  BENTHIC_INLINE Floats scale() const { return loose_half() * splat(0.125F); }
};

// the indices' low bytes; for each octet, three upper bits and a shift; four times 16 bits: four group scales and a
// nibble of the scale
struct Iq1M : Packed<56> {
  static constexpr BlockShape kShape = shape(16, 16);
  BENTHIC_INLINE void octet(int index, Words (&out)[2]) const {
    iq1_octet(bits(8 * index, 8) | bits(8 * 32 + 4 * index, 3) << 8, bits(8 * 32 + 4 * index + 3, 1), out);
  }
  BENTHIC_INLINE Words group_scale(int group) const { return odd(bits(12 * 32 + group / 4 * 16 + group % 4 * 3, 3)); }
  BENTHIC_INLINE Floats scale() const {
    const auto nibble = [this](int at) { return bits(12 * 32 + 16 * at + 12, 4) << 4 * at; };
    return low_half_to_float(nibble(0) | nibble(1) | nibble(2) | nibble(3)) * splat(0.125F);
  }
};

}  // namespace

void add_codebook_kernels(KernelTable& table) {
  add_type<Iq1S>(table, TensorType::iq1_s);
  add_type<Iq1M>(table, TensorType::iq1_m);
  add_type<Iq2Xxs>(table, TensorType::iq2_xxs);
  add_type<Iq2Xs>(table, TensorType::iq2_xs);
  add_type<Iq2S>(table, TensorType::iq2_s);
  add_type<Iq3Xxs>(table, TensorType::iq3_xxs);
  add_type<Iq3S>(table, TensorType::iq3_s);
}

}  // namespace benthic::cpu::BENTHIC_TABLE
