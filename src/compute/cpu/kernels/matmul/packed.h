#pragma once

// The packed form of quantised weights.
//
// Packing only transposes: a panel's block is word 0 of each of the sixteen rows' blocks, then word 1, and so on. A
// word of codes then holds four neighbouring weights, which is what a byte dot product takes. So a type is one small
// unpacker, which reads the file's layout on sixteen rows at once:
//
//   kShape              its BlockShape
//   quad(q)             codes 4q to 4q + 3, one in each byte; or octet(o, out), for quads 2o and 2o + 1 together
//   scale(), offset()
//   group_scale(g)      a signed integer
//   offset_pair(p)      the offsets of groups 2p and 2p + 1, in the two halves of a word

#include "compute/cpu/kernels/tiles.h"

namespace benthic::cpu::BENTHIC_TABLE {

// One packed block of a panel. The one or two bytes that do not fill a word are "loose": they are the first of the
// file's block, or the last, and the words are counted without them.
template <int kFileBytes, bool kLooseFirst = true>
struct Packed {
  static constexpr int kBytes = kFileBytes * kPanelRows;
  static constexpr int kWords = kFileBytes / 4;
  static constexpr int kLoose = kFileBytes % 4;

  // Meanwhile it requests every other line from `ahead` on, so that memory is not idle until the unpacking.
  static BENTHIC_INLINE void pack(const std::byte* rows, size_t stride, const std::byte* ahead, std::byte* out) {
    const std::byte* loose = rows + (kLooseFirst ? 0 : kWords * 4);
    if constexpr (kLoose > 0) {
      BENTHIC_UNROLL for (int row = 0; row < kPanelRows; ++row) {
        std::memcpy(out + kWords * 64 + row * kLoose, loose + row * stride, kLoose);
      }
    }
    for (int next = 0; next < kWords; next += 4) {
      const int first = lesser(next, kWords - 4);
      __builtin_prefetch(ahead + next * 64);
      __builtin_prefetch(ahead + next * 64 + 2 * kCacheLine);
      Words words[4];
      transpose_words(rows + (kLooseFirst ? kLoose : 0) + first * 4, stride, words);
      BENTHIC_UNROLL for (int at = 0; at < 4; ++at) store_words(out + (first + at) * 64, words[at]);
    }
  }

  BENTHIC_INLINE Words word(ptrdiff_t index) const { return load_words(bytes + index * 64); }
  // `count` bits that start at bit `first` of the words and lie within one.
  BENTHIC_INLINE Words bits(int first, int count) const {
    return (word(first / 32) >> first % 32) & ((1U << count) - 1);
  }
  // `count` bits from bit `first` of each of a word's bytes, moved to bit `to`.
  BENTHIC_INLINE Words fields(int index, int first, int count, int to = 0) const {
    const Words moved = first >= to ? word(index) >> (first - to) : word(index) << (to - first);
    return moved & ((((1U << count) - 1) << to) * 0x01010101U);
  }
  BENTHIC_INLINE Floats half(int index) const { return low_half_to_float(word(index / 2) >> index % 2 * 16); }
  BENTHIC_INLINE Floats loose_half() const { return load_halves(bytes + kWords * 64); }
  BENTHIC_INLINE Words loose_byte() const { return load_signed_bytes(bytes + kWords * 64) & 0xff; }

  const std::byte* bytes;
  // As many bytes, needed later, which are requested while these are unpacked. They may lie in several runs.
  const std::byte* ahead;
  int runs = 1;  // known when compiling
  size_t run_bytes = 0;
};

BENTHIC_INLINE Floats negated(Floats values) { return from_bits(bits_of(values) ^ splat_word(0x80000000)); }

// IQ4_NL's and IQ4_XS's sixteen levels, plus 128.
constexpr uint8_t kIq4Levels[16] = {1, 24, 45, 63, 79, 93, 106, 118, 129, 141, 153, 166, 181, 197, 217, 241};

template <class Type>
BENTHIC_INLINE void unpack_octet(const Type& block, int octet, Words (&out)[2]) {
  // A burst of requests would stall the arithmetic behind it, so each octet makes its share.
  const int lines = (Type::kBytes / block.runs + kCacheLine - 1) / kCacheLine * block.runs;
  constexpr int kOctets = Type::kShape.values / 8;
  BENTHIC_UNROLL for (int line = octet * lines / kOctets; line < (octet + 1) * lines / kOctets; ++line) {
    __builtin_prefetch(block.ahead + line % block.runs * block.run_bytes + line / block.runs * kCacheLine);
  }
  if constexpr (requires { block.quad(0); }) {
    out[0] = block.quad(2 * octet);
    out[1] = block.quad(2 * octet + 1);
  } else {
    block.octet(octet, out);
  }
}

// The packed form of a panel's block: where it is, or in `buffer` if the task's weights are the file's rows.
template <class Type>
BENTHIC_INLINE Type packed_block(const MatmulTask& task, const std::byte* panel, ptrdiff_t index,
                                 const std::byte* ahead, std::byte* buffer) {
  if (task.in_place) Type::pack(panel + index * (Type::kBytes / kPanelRows), task.row_bytes, ahead, buffer);
  Type block;
  block.bytes = task.in_place ? buffer : panel + index * Type::kBytes;
  block.ahead = ahead;
  return block;
}

}  // namespace benthic::cpu::BENTHIC_TABLE
