#pragma once

// One KV head of a page. Keys and values are both stored as panels for the tiles of tiles.h, so the lanes run across
// keys in Q.K and across channels in P.V.
//
//   f16    keys [token / 16][channel][token % 16]; values [channel / 16][token][channel % 16]
//   q8_0   keys [token / 16][channel / 32] of KeyBlock; values as for f16 but in signed bytes, followed by their f16
//          scales, [channel / 32][token]

#include "compute/cpu/kernels/tiles.h"

namespace benthic::cpu::BENTHIC_TABLE {

// 32 channels of sixteen keys.
struct KeyBlock {
  static constexpr BlockShape kShape{.values = 32, .group = 32, .max_code = 255, .zero = 128};

  BENTHIC_INLINE Codes<255> codes(ptrdiff_t quad) const { return Codes<255>::prepare(load_words(quads[quad])); }
  BENTHIC_INLINE Floats scale() const { return load_halves(scales); }

  uint32_t quads[8][kLanes];
  uint16_t scales[kLanes];
};

#ifdef BENTHIC_NO_BYTE_DOT
// 32 channels of a query. Each code is 16 * high + low, with both from -8 to 8, so that keys need no unpacking and a
// block's products sum in 16 bits. Everything is repeated across a vector, ready to be an operand.
struct [[gnu::packed]] SplitQueryBlock {
  native::Word low[8];
  native::Word high[8];
  native::Word zero_correction;
  native::Float scale;
};
static_assert(sizeof(SplitQueryBlock) <= query_floats(KvType::q8_0, 32) * sizeof(float));
#endif

// The bytes of a head's keys, which its values follow.
template <KvType kType>
constexpr size_t key_bytes(int head_size) {
  constexpr size_t kBytesOf32Channels = kv_head_bytes(kType, 32) / 2;
  return kBytesOf32Channels * head_size / 32;
}

}  // namespace benthic::cpu::BENTHIC_TABLE
