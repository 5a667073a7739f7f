#pragma once

// One KV head of a block of four tokens is a Group for each 32 channels, so a chosen block is one run of memory.
//
// A vector of keys is four channels of each of the four tokens. Against four channels of a query, repeated, it keeps
// every lane busy however few heads share the keys. A vector of values is sixteen channels of one token.

#include "compute/cpu/kernels/math.h"
#include "compute/cpu/kernels/tiles.h"

namespace benthic::cpu::BENTHIC_TABLE {

constexpr int kGroupQuads = kGroupChannels / 4;

struct HalfGroup {
  using Number = uint16_t;

  BENTHIC_INLINE Floats key_factors() const { return splat(1); }
  BENTHIC_INLINE Floats key_quad(int quad, Floats /*factors*/) const { return load_halves(keys[quad]); }
  BENTHIC_INLINE Floats value_lanes(int token, int channel) const { return load_halves(values[token] + channel); }

  Number keys[kGroupQuads][kBlockTokens][4];
  Number values[kBlockTokens][kGroupChannels];
};

// Each token has one scale for the group's channels of its key, and one for those of its value.
struct ByteGroup {
  using Number = int8_t;

  BENTHIC_INLINE Floats key_factors() const {
    const Floats low = if_less(lane_numbers(), splat(4), splat(key_scales[0]), splat(key_scales[1]));
    const Floats high = if_less(lane_numbers(), splat(12), splat(key_scales[2]), splat(key_scales[3]));
    return if_less(lane_numbers(), splat(8), low, high);
  }
  BENTHIC_INLINE Floats key_quad(int quad, Floats factors) const {
    return to_float(load_signed_bytes(keys[quad])) * factors;
  }
  BENTHIC_INLINE Floats value_lanes(int token, int channel) const {
    return to_float(load_signed_bytes(values[token] + channel)) * splat(value_scales[token]);
  }

  float key_scales[kBlockTokens];
  Number keys[kGroupQuads][kBlockTokens][4];
  float value_scales[kBlockTokens];
  Number values[kBlockTokens][kGroupChannels];
};

static_assert(sizeof(HalfGroup) == kHalfGroupBytes && sizeof(ByteGroup) == kByteGroupBytes);

// The tiles of the sparse kernels keep kTileRows queries by kTileVectors vectors in registers.
constexpr int kTileRows = kParts == 1 ? 12 : kParts == kLanes ? 1 : 6;
constexpr int kTileVectors = kParts == 1 ? 2 : 1;

// Calls body(first row, Constant<rows>) for tiles that cover `count` rows.
template <class Body>
BENTHIC_INLINE void for_each_tile(int count, const Body& body) {
  constexpr int kSmall = lesser(kTileRows, 4);
  int row = 0;
  for (; row + kTileRows <= count; row += kTileRows) body(row, Constant<kTileRows>{});
  for (; row + kSmall <= count; row += kSmall) body(row, Constant<kSmall>{});
  for (; row < count; ++row) body(row, Constant<1>{});
}

template <int kRows>
BENTHIC_INLINE void clear(Floats (&sums)[kRows][kTileVectors]) {
  BENTHIC_UNROLL for (auto& row : sums) { BENTHIC_UNROLL for (Floats& sum : row) sum = splat(0); }
}

// sums[row] += vectors * factor(row)
template <int kRows, class Factor>
BENTHIC_INLINE void accumulate(Floats (&sums)[kRows][kTileVectors], const Floats (&vectors)[kTileVectors],
                               const Factor& factor) {
  BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
    const Floats factors = factor(row);
    BENTHIC_UNROLL for (int at = 0; at < kTileVectors; ++at) sums[row][at] = fused(vectors[at], factors, sums[row][at]);
  }
}

}  // namespace benthic::cpu::BENTHIC_TABLE
