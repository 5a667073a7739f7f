// The unpackers of the K types and IQ4_XS. Each comment gives the block's layout in the file. Codes are stored in runs
// of 32 bytes, eight words, in which each byte holds a field of several values that are 32 apart.

#include "compute/cpu/kernels/matmul/quantized.h"
#include "compute/cpu/kernels/table.h"

namespace benthic::cpu::BENTHIC_TABLE {
namespace {

// A quad's field of `width` bits, in the runs that start at `first_word`, moved to bit `to`.
template <class Block>
BENTHIC_INLINE Words plane(const Block& block, int first_word, int width, int quad, int to = 0) {
  const int bit = quad / 8 * width;
  return block.fields(first_word + bit / 8 * 8 + quad % 8, bit % 8, width, to);
}

// 16 bytes of group scales and offsets, two-bit codes, scale, negated offset
struct Q2K : Packed<84> {
  static constexpr BlockShape kShape{.values = 256, .group = 16, .max_code = 15, .zero = 0, .offsets = true};
  BENTHIC_INLINE Words quad(int index) const { return plane(*this, 4, 2, index); }
  BENTHIC_INLINE Words group_scale(int group) const { return bits(8 * group, 4); }
  BENTHIC_INLINE Words offset_pair(int pair) const { return bits(16 * pair + 4, 4) | bits(16 * pair + 12, 4) << 16; }
  BENTHIC_INLINE Floats scale() const { return half(40); }
  BENTHIC_INLINE Floats offset() const { return negated(half(41)); }
};

// third bits, two-bit codes, the group scales' low nibbles, their high bits, scale
struct Q3K : Packed<110, false> {
  static constexpr BlockShape kShape{.values = 256, .group = 16, .max_code = 15, .zero = 4};
  BENTHIC_INLINE Words quad(int index) const { return plane(*this, 8, 2, index) | plane(*this, 0, 1, index, 2); }
  BENTHIC_INLINE Words group_scale(int group) const {
    const Words four = fields(24 + group / 4 % 2, group / 8 * 4, 4) | fields(26, group / 4 * 2, 2, 4);
    return ((four >> group % 4 * 8) & 0xff) - splat_word(32);
  }
  BENTHIC_INLINE Floats scale() const { return loose_half(); }
};

// scale, negated offset, three words of six-bit group scales and offsets, and then the codes
template <int kFileBytes>
struct SixBitGroups : Packed<kFileBytes> {
  // Four groups' scales (kind 0) or offsets (kind 1), one in each byte.
  BENTHIC_INLINE Words four_groups(int kind, bool upper) const {
    return upper ? this->fields(3, 4 * kind, 4) | this->fields(1 + kind, 6, 2, 4) : this->fields(1 + kind, 0, 6);
  }
  BENTHIC_INLINE Words group_scale(int group) const { return (four_groups(0, group >= 4) >> group % 4 * 8) & 0xff; }
  BENTHIC_INLINE Words offset_pair(int pair) const {
    const Words two = four_groups(1, pair >= 2) >> pair % 2 * 16;
    return (two & 0xff) | (two & 0xff00) << 8;
  }
  BENTHIC_INLINE Floats scale() const { return this->half(0); }
  BENTHIC_INLINE Floats offset() const { return negated(this->half(1)); }
};

// nibbles
struct Q4K : SixBitGroups<144> {
  static constexpr BlockShape kShape{.values = 256, .group = 32, .max_code = 15, .zero = 0, .offsets = true};
  BENTHIC_INLINE Words quad(int index) const { return plane(*this, 4, 4, index); }
};

// fifth bits, nibbles
struct Q5K : SixBitGroups<176> {
  static constexpr BlockShape kShape{.values = 256, .group = 32, .max_code = 31, .zero = 0, .offsets = true};
  BENTHIC_INLINE Words quad(int index) const { return plane(*this, 12, 4, index) | plane(*this, 4, 1, index, 4); }
};

// nibbles, in which a byte's two values are 64 apart; the upper two bits; signed group scales; scale
struct Q6K : Packed<210, false> {
  static constexpr BlockShape kShape{.values = 256, .group = 16, .max_code = 63, .zero = 32};
  BENTHIC_INLINE Words quad(int index) const {
    return fields(index / 32 * 16 + index % 16, index / 16 % 2 * 4, 4) | plane(*this, 32, 2, index, 4);
  }
  BENTHIC_INLINE Words group_scale(int group) const {
    return shift_signed(word(48 + group / 4) << (24 - group % 4 * 8), 24);
  }
  BENTHIC_INLINE Floats scale() const { return loose_half(); }
};

// scale, the group scales' high bits, their low nibbles, and each group's codes as in IQ4_NL
struct Iq4Xs : Packed<136> {
  static constexpr BlockShape kShape{.values = 256, .group = 32, .max_code = 255, .zero = 128};
  BENTHIC_INLINE Words quad(int index) const {
    return look_up_bytes(kIq4Levels, fields(2 + index / 8 * 4 + index % 4, index / 4 % 2 * 4, 4));
  }
  BENTHIC_INLINE Words group_scale(int group) const {
    return (bits(32 + 4 * group, 4) | bits(16 + 2 * group, 2) << 4) - splat_word(32);
  }
  BENTHIC_INLINE Floats scale() const { return half(0); }
};

}  // namespace

void add_block256_kernels(KernelTable& table) {
  add_type<Q2K>(table, TensorType::q2_k);
  add_type<Q3K>(table, TensorType::q3_k);
  add_type<Q4K>(table, TensorType::q4_k);
  add_type<Q5K>(table, TensorType::q5_k);
  add_type<Q6K>(table, TensorType::q6_k);
  add_type<Iq4Xs>(table, TensorType::iq4_xs);
}

}  // namespace benthic::cpu::BENTHIC_TABLE
