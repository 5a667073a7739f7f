// The types whose codes are indices into a fixed table.

#include "formats/codebooks.h"
#include "formats/unpack.h"

namespace benthic::unpack {
namespace {

// The values of a byte's two nibbles, so that one look-up serves both.
using PairTable = std::array<uint16_t, 256>;

constexpr PairTable pairs_of(const std::array<int8_t, 16>& values) {
  PairTable pairs{};
  for (int byte = 0; byte < 256; ++byte) pairs[byte] = (values[byte & 15] & 255) | (values[byte >> 4] & 255) << 8;
  return pairs;
}

constexpr PairTable kIq4Pairs = pairs_of(kIq4Values);
constexpr PairTable kMxfp4Pairs = pairs_of(kMxfp4Values);

// Sixteen bytes: their low nibbles are one group, and their high nibbles the next.
void set_nibble_codes(IntegerBlock& out, int group, const uint8_t* nibbles, const PairTable& table) {
  using Pairs = uint16_t __attribute__((vector_size(32)));
  Pairs pairs{};
#pragma GCC unroll 16
  for (int index = 0; index < 16; ++index) pairs[index] = table[nibbles[index]];
  set_codes(out, group, __builtin_convertvector(pairs & 255, Lanes));
  set_codes(out, group + 1, __builtin_convertvector(pairs >> 8, Lanes));
}

Lanes join(uint64_t first, uint64_t second) {
  using Words = uint64_t __attribute__((vector_size(16)));
  return std::bit_cast<Lanes>(Words{first, second});
}

Lanes join(uint32_t first, uint32_t second, uint32_t third, uint32_t fourth) {
  using Words = uint32_t __attribute__((vector_size(16)));
  return std::bit_cast<Lanes>(Words{first, second, third, fourth});
}

Lanes negate_where(Lanes values, uint16_t bits) {
  const Lanes mask = spread_bits(bits);
  return (values ^ mask) - mask;
}

uint16_t even_signs(uint32_t first, uint32_t second) { return kEvenSigns[first & 127] | kEvenSigns[second & 127] << 8; }

// The signs of one of two groups, from a word of four times seven signs and a four-bit scale.
uint16_t signs_in_word(uint32_t word, int group) {
  return even_signs(word >> (group % 2 * 14), word >> (group % 2 * 14 + 7));
}

int nibble(const uint8_t* bytes, int index) { return bytes[index / 2] >> (index % 2 * 4) & 15; }

// The IQ1, IQ2 and IQ3 types' scales are odd numbers.
int8_t odd(unsigned number) { return static_cast<int8_t>(2 * number + 1); }

// An IQ1 value is -1, 0 or 1, moved up or down by an eighth. These are its eighths, a byte each.
uint64_t eighths(int index, bool is_moved_down) {
  using Eight = uint8_t __attribute__((vector_size(8)));
  const uint8_t move = is_moved_down ? 255 : 1;
  return std::bit_cast<uint64_t>((std::bit_cast<Eight>(kIq1Grid[index]) << 3) + move);
}

}  // namespace

// scale 2, nibbles 16
void iq4_nl(const uint8_t* block, IntegerBlock& out) {
  set_nibble_codes(out, 0, block + 2, kIq4Pairs);
  out.scale = load_half(block);
  out.scales.fill(1);
}

// scale 2, scales' top bits 2, scales' nibbles 4, nibbles 128
void iq4_xs(const uint8_t* block, IntegerBlock& out) {
  const auto top_bits = load<uint16_t>(block + 2);
  for (int group = 0; group < 16; group += 2) {
    set_nibble_codes(out, group, block + 8 + 8 * group, kIq4Pairs);
    out.scales[group] = static_cast<int8_t>((nibble(block + 4, group / 2) | (top_bits >> group & 3) << 4) - 32);
    out.scales[group + 1] = out.scales[group];
  }
  out.scale = load_half(block);
}

// exponent 1, nibbles 16
void mxfp4(const uint8_t* block, IntegerBlock& out) {
  set_nibble_codes(out, 0, block + 1, kMxfp4Pairs);
  // Two to the power of exponent - 128; the two smallest are subnormal.
  const uint32_t exponent = block[0];
  out.scale = std::bit_cast<float>(exponent >= 2 ? (exponent - 1) << 23 : 1U << (21 + exponent));
  out.scales.fill(1);
}

// scale 2, indices 64, ninth bits 8, signs 32, scales 4
void iq3_s(const uint8_t* block, IntegerBlock& out) {
  for (int group = 0; group < 16; ++group) {
    const int ninth_bits = nibble(block + 66, group);
    const auto entry = [&](int part) { return kIq3SGrid[block[2 + 4 * group + part] | (ninth_bits >> part & 1) << 8]; };
    const Lanes values = join(entry(0), entry(1), entry(2), entry(3));
    set_codes(out, group, negate_where(values, load<uint16_t>(block + 74 + 2 * group)));
    out.scales[group] = odd(nibble(block + 106, group / 2));
  }
  out.scale = load_half(block);
}

// scale 2, indices 64, eight words of signs and a scale 32
void iq3_xxs(const uint8_t* block, IntegerBlock& out) {
  for (int group = 0; group < 16; ++group) {
    const auto word = load<uint32_t>(block + 66 + group / 2 * 4);
    const auto entry = [&](int part) { return kIq3XxsGrid[block[2 + 4 * group + part]]; };
    set_codes(out, group, negate_where(join(entry(0), entry(1), entry(2), entry(3)), signs_in_word(word, group)));
    out.scales[group] = odd(word >> 28);
  }
  out.scale = load_half(block) / 4;
}

// scale 2, indices 32, signs 32, indices' top bits 8, scales 8
void iq2_s(const uint8_t* block, IntegerBlock& out) {
  for (int group = 0; group < 16; ++group) {
    const int top_bits = nibble(block + 66, group);
    const uint8_t* indices = block + 2 + 2 * group;
    const Lanes values = join(kIq2SGrid[indices[0] | (top_bits & 3) << 8], kIq2SGrid[indices[1] | top_bits >> 2 << 8]);
    set_codes(out, group, negate_where(values, load<uint16_t>(block + 34 + 2 * group)));
    out.scales[group] = odd(nibble(block + 74, group));
  }
  out.scale = load_half(block) / 8;
}

// scale 2, pairs of a nine-bit index and seven signs 64, scales 8
void iq2_xs(const uint8_t* block, IntegerBlock& out) {
  for (int group = 0; group < 16; ++group) {
    const auto first = load<uint16_t>(block + 2 + 4 * group);
    const auto second = load<uint16_t>(block + 4 + 4 * group);
    const Lanes values = join(kIq2XsGrid[first & 511], kIq2XsGrid[second & 511]);
    set_codes(out, group, negate_where(values, even_signs(first >> 9, second >> 9)));
    out.scales[group] = odd(nibble(block + 66, group));
  }
  out.scale = load_half(block) / 8;
}

// scale 2, eight times (indices 4, a word of signs and a scale 4)
void iq2_xxs(const uint8_t* block, IntegerBlock& out) {
  for (int group = 0; group < 16; ++group) {
    const uint8_t* indices = block + 2 + group / 2 * 8 + group % 2 * 2;
    const auto word = load<uint32_t>(block + 6 + group / 2 * 8);
    const Lanes values = join(kIq2XxsGrid[indices[0]], kIq2XxsGrid[indices[1]]);
    set_codes(out, group, negate_where(values, signs_in_word(word, group)));
    out.scales[group] = odd(word >> 28);
  }
  out.scale = load_half(block) / 8;
}

// indices 32, nibbles of an index's top bits and its direction 16,
// four words of four three-bit scales and a nibble of the 16-bit scale 8
void iq1_m(const uint8_t* block, IntegerBlock& out) {
  const auto entry = [&](int part) {
    const int extra = nibble(block + 32, part);
    return eighths(block[part] | (extra & 7) << 8, extra >= 8);
  };
  uint16_t scale = 0;
  for (int group = 0; group < 16; ++group) {
    const auto word = load<uint16_t>(block + 48 + group / 4 * 2);
    set_codes(out, group, join(entry(2 * group), entry(2 * group + 1)));
    out.scales[group] = odd(word >> (group % 4 * 3) & 7);
    scale |= word >> 12 << (group / 4 * 4);
  }
  out.scale = half_to_float(scale) / 8;
}

// scale 2, indices 32, eight words of four indices' top bits, a three-bit scale and a direction 16
void iq1_s(const uint8_t* block, IntegerBlock& out) {
  for (int group = 0; group < 16; ++group) {
    const auto word = load<uint16_t>(block + 34 + group / 2 * 2);
    const auto entry = [&](int part) {
      return eighths(block[2 + part] | (word >> (part % 4 * 3) & 7) << 8, word >= 0x8000);
    };
    set_codes(out, group, join(entry(2 * group), entry(2 * group + 1)));
    out.scales[group] = odd(word >> 12 & 7);
  }
  out.scale = load_half(block) / 8;
}

}  // namespace benthic::unpack
