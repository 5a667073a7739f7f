// The unpackers of the types whose blocks hold 32 values. Each comment gives the block's layout in the file. Sixteen
// bytes of nibbles hold values 0 to 15 in their low halves and 16 to 31 in their high halves.

#include "compute/cpu/kernels/matmul/quantized.h"
#include "compute/cpu/kernels/table.h"

namespace benthic::cpu::BENTHIC_TABLE {
namespace {

template <class Block>
BENTHIC_INLINE Words nibbles(const Block& block, int first_word, int quad) {
  return block.fields(first_word + quad % 4, quad / 4 * 4, 4);
}

// scale, 32 signed bytes
struct Q8_0 : Packed<34> {
  static constexpr BlockShape kShape{.values = 32, .group = 32, .max_code = 255, .zero = 128};
  BENTHIC_INLINE Words quad(int index) const { return word(index) ^ splat_word(0x80808080); }
  BENTHIC_INLINE Floats scale() const { return loose_half(); }
};

// scale, nibbles
struct Q4_0 : Packed<18> {
  static constexpr BlockShape kShape{.values = 32, .group = 32, .max_code = 15, .zero = 8};
  BENTHIC_INLINE Words quad(int index) const { return nibbles(*this, 0, index); }
  BENTHIC_INLINE Floats scale() const { return loose_half(); }
};

// scale, offset, nibbles
struct Q4_1 : Packed<20> {
  static constexpr BlockShape kShape{.values = 32, .group = 32, .max_code = 15, .zero = 0, .offsets = true};
  BENTHIC_INLINE Words quad(int index) const { return nibbles(*this, 1, index); }
  BENTHIC_INLINE Floats scale() const { return half(0); }
  BENTHIC_INLINE Floats offset() const { return half(1); }
};

// scale, a word of fifth bits, nibbles
struct Q5_0 : Packed<22> {
  static constexpr BlockShape kShape{.values = 32, .group = 32, .max_code = 31, .zero = 16};
  BENTHIC_INLINE Words quad(int index) const {
    return nibbles(*this, 1, index) | bits_to_bytes<16>(word(0), 4 * index);
  }
  BENTHIC_INLINE Floats scale() const { return loose_half(); }
};

// scale, offset, a word of fifth bits, nibbles
struct Q5_1 : Packed<24> {
  static constexpr BlockShape kShape{.values = 32, .group = 32, .max_code = 31, .zero = 0, .offsets = true};
  BENTHIC_INLINE Words quad(int index) const {
    return nibbles(*this, 2, index) | bits_to_bytes<16>(word(1), 4 * index);
  }
  BENTHIC_INLINE Floats scale() const { return half(0); }
  BENTHIC_INLINE Floats offset() const { return half(1); }
};

// scale, nibbles that choose a level
struct Iq4Nl : Packed<18> {
  static constexpr BlockShape kShape = Q8_0::kShape;
  BENTHIC_INLINE Words quad(int index) const { return look_up_bytes(kIq4Levels, nibbles(*this, 0, index)); }
  BENTHIC_INLINE Floats scale() const { return loose_half(); }
};

// an exponent byte, nibbles that are four-bit floats
struct Mxfp4 : Packed<17> {
  static constexpr BlockShape kShape = Q5_0::kShape;
  // Twice each value, plus 16.
  static constexpr uint8_t kLevels[16] = {16, 17, 18, 19, 20, 22, 24, 28, 16, 15, 14, 13, 12, 10, 8, 4};
  BENTHIC_INLINE Words quad(int index) const { return look_up_bytes(kLevels, nibbles(*this, 0, index)); }
  // 2^(exponent - 128), which is subnormal for the first two.
  BENTHIC_INLINE Floats scale() const {
    const Words exponent = loose_byte();
    const Words one = splat_word(1);
    return if_less(to_float(exponent), splat(2), from_bits((exponent + one) << 21), from_bits((exponent - one) << 23));
  }
};

}  // namespace

void add_block32_kernels(KernelTable& table) {
  add_type<Q8_0>(table, TensorType::q8_0);
  add_type<Q4_0>(table, TensorType::q4_0);
  add_type<Q4_1>(table, TensorType::q4_1);
  add_type<Q5_0>(table, TensorType::q5_0);
  add_type<Q5_1>(table, TensorType::q5_1);
  add_type<Iq4Nl>(table, TensorType::iq4_nl);
  add_type<Mxfp4>(table, TensorType::mxfp4);
}

}  // namespace benthic::cpu::BENTHIC_TABLE
