// The types whose codes are evenly spaced. Those that look theirs up are in unpack_codebooks.cpp.

#include "formats/unpack.h"

#include "base/error.h"

namespace benthic::unpack {
namespace {

// scale 2, [offset 2], [fifth bits 4], nibbles 16
template <int kBits, bool kHasOffset>
void small_block(const uint8_t* block, IntegerBlock& out) {
  const uint8_t* fifth_bits = block + (kHasOffset ? 4 : 2);
  const uint8_t* nibbles = fifth_bits + (kBits == 5 ? 4 : 0);
  constexpr uint8_t kZero = kHasOffset ? 0 : 1 << (kBits - 1);
  for (int group = 0; group < 2; ++group) {
    Lanes codes = bit_field(nibbles, 4 * group, 4);
    if (kBits == 5) codes |= spread_bits(load<uint16_t>(fifth_bits + 2 * group)) & 16;
    set_codes(out, group, codes - kZero);
  }
  out.scale = load_half(block);
  out.scales.fill(1);
  if (kHasOffset) {
    out.offset = load_half(block + 2);
    out.offsets.fill(1);
  }
}

// scale 2, codes 32
void q8_0(const uint8_t* block, IntegerBlock& out) {
  std::memcpy(out.codes.data(), block + 2, 32);
  out.scale = load_half(block);
  out.scales.fill(1);
}

// Of 64 bytes, each 32 hold 128 values: the first 32 in the lowest two bits, and so on up.
Lanes two_bit_plane(const uint8_t* bytes, int group) {
  return bit_field(bytes + group / 8 * 32 + group % 2 * 16, group % 8 / 2 * 2, 2);
}

// 32 bytes hold 256 values: the first 32 in the lowest bit, and so on up.
Lanes one_bit_plane(const uint8_t* bytes, int group) { return bit_field(bytes + group % 2 * 16, group / 2, 1); }

// scales and offsets 16, codes 64, scale 2, negated offset 2
void q2_k(const uint8_t* block, IntegerBlock& out) {
  for (int group = 0; group < 16; ++group) set_codes(out, group, two_bit_plane(block + 16, group));
  out.scales = std::bit_cast<decltype(out.scales)>(bit_field(block, 0, 4));
  out.offsets = std::bit_cast<decltype(out.offsets)>(bit_field(block, 4, 4));
  out.scale = load_half(block + 80);
  out.offset = -load_half(block + 82);
}

// third bits 32, low bits 64, scales' nibbles 8, scales' top bits 4, scale 2
void q3_k(const uint8_t* block, IntegerBlock& out) {
  for (int group = 0; group < 16; ++group) {
    set_codes(out, group, (two_bit_plane(block + 32, group) | one_bit_plane(block, group) << 2) - 4);
    const int low = block[96 + group % 8] >> (group / 8 * 4) & 15;
    const int high = block[104 + group % 4] >> (group / 4 * 2) & 3;
    out.scales[group] = static_cast<int8_t>((low | high << 4) - 32);
  }
  out.scale = load_half(block + 108);
}

// Eight six-bit numbers, one for each 32 values. The first four are the low bits of `front`'s bytes. The others have
// their top bits there, and their low bits in the low nibbles of `back`.
std::array<int8_t, 16> six_bit_numbers(uint32_t front, uint32_t back) {
  using Narrow = uint8_t __attribute__((vector_size(8)));
  using Wide = uint16_t __attribute__((vector_size(16)));
  const uint64_t first = front & 0x3f3f3f3f;
  const uint64_t second = (front >> 2 & 0x30303030) | (back & 0x0f0f0f0f);
  const Wide numbers = __builtin_convertvector(std::bit_cast<Narrow>(first | second << 32), Wide);
  return std::bit_cast<std::array<int8_t, 16>>(numbers | numbers << 8);
}

// scale 2, negated offset 2, scales and offsets 12, [fifth bits 32], nibbles 128
template <int kBits>
void q4_or_q5_k(const uint8_t* block, IntegerBlock& out) {
  const uint8_t* nibbles = block + (kBits == 5 ? 48 : 16);
#pragma GCC unroll 16
  for (int group = 0; group < 16; ++group) {
    Lanes codes = bit_field(nibbles + group / 4 * 32 + group % 2 * 16, group % 4 / 2 * 4, 4);
    if (kBits == 5) codes |= one_bit_plane(block + 16, group) << 4;
    set_codes(out, group, codes);
  }
  out.scales = six_bit_numbers(load<uint32_t>(block + 4), load<uint32_t>(block + 12));
  out.offsets = six_bit_numbers(load<uint32_t>(block + 8), load<uint32_t>(block + 12) >> 4);
  out.scale = load_half(block);
  out.offset = -load_half(block + 2);
}

// nibbles 128, top bits 64, scales 16, scale 2
void q6_k(const uint8_t* block, IntegerBlock& out) {
#pragma GCC unroll 16
  for (int group = 0; group < 16; ++group) {
    const Lanes low = bit_field(block + group / 8 * 64 + group % 4 * 16, group % 8 / 4 * 4, 4);
    set_codes(out, group, (low | two_bit_plane(block + 128, group) << 4) - 32);
  }
  std::memcpy(out.scales.data(), block + 192, 16);
  out.scale = load_half(block + 208);
}

}  // namespace
}  // namespace benthic::unpack

namespace benthic {

void unpack_block(TensorType type, const std::byte* block, IntegerBlock& out) {
  using enum TensorType;
  const auto* bytes = reinterpret_cast<const uint8_t*>(block);
  // clang-format off
  switch (type) {
    case q4_0: return unpack::small_block<4, false>(bytes, out);
    case q4_1: return unpack::small_block<4, true>(bytes, out);
    case q5_0: return unpack::small_block<5, false>(bytes, out);
    case q5_1: return unpack::small_block<5, true>(bytes, out);
    case q8_0: return unpack::q8_0(bytes, out);
    case q2_k: return unpack::q2_k(bytes, out);
    case q3_k: return unpack::q3_k(bytes, out);
    case q4_k: return unpack::q4_or_q5_k<4>(bytes, out);
    case q5_k: return unpack::q4_or_q5_k<5>(bytes, out);
    case q6_k: return unpack::q6_k(bytes, out);
    case iq4_nl: return unpack::iq4_nl(bytes, out);
    case iq4_xs: return unpack::iq4_xs(bytes, out);
    case mxfp4: return unpack::mxfp4(bytes, out);
    case iq3_s: return unpack::iq3_s(bytes, out);
    case iq3_xxs: return unpack::iq3_xxs(bytes, out);
    case iq2_s: return unpack::iq2_s(bytes, out);
    case iq2_xs: return unpack::iq2_xs(bytes, out);
    case iq2_xxs: return unpack::iq2_xxs(bytes, out);
    case iq1_m: return unpack::iq1_m(bytes, out);
    case iq1_s: return unpack::iq1_s(bytes, out);
    case f32: case f16: case bf16: break;
  }
  // clang-format on
  BENTHIC_CHECK(is_quantized(type));
}

}  // namespace benthic
