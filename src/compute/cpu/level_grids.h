#pragma once

#include <cstdint>

namespace benthic::cpu {

// The IQ types' codebooks with one word for each entry, so that one look-up fetches it. A value is given as its rank
// among the codebook's levels. Value i is in byte i % 4: in the low nibble for the first four, else in the high one.
// The IQ3 types' entries have four values, so the second half of their codebook is in the high nibbles.
struct alignas(64) LevelGrids {
  uint32_t iq1[2048];
  uint32_t iq2_xxs[256];
  uint32_t iq2_xs[512];
  uint32_t iq2_s[1024];
  uint32_t iq3_xxs[128];
  uint32_t iq3_s[256];
};

extern const LevelGrids kLevelGrids;

}  // namespace benthic::cpu
