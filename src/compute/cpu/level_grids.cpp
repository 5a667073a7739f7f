#include "compute/cpu/level_grids.h"

#include <array>
#include <cstddef>

#include "formats/codebooks.h"

namespace benthic::cpu {
namespace {

// The levels are `lowest` and then about `step` apart.
template <class Entry, size_t kCount, size_t kWords>
void rank_levels(const std::array<Entry, kCount>& grid, int lowest, int step, uint32_t (&out)[kWords]) {
  for (size_t entry = 0; entry < kCount; ++entry) {
    for (size_t at = 0; at < sizeof(Entry); ++at) {
      const uint32_t rank = (static_cast<int8_t>(grid[entry] >> 8 * at) - lowest) / step;
      out[entry % kWords] |= rank << (at % 4 * 8 + (at / 4 + entry / kWords) * 4);
    }
  }
}

LevelGrids make_level_grids() {
  LevelGrids grids{};
  rank_levels(kIq1Grid, -1, 1, grids.iq1);
  rank_levels(kIq2XxsGrid, 8, 17, grids.iq2_xxs);
  rank_levels(kIq2XsGrid, 8, 17, grids.iq2_xs);
  rank_levels(kIq2SGrid, 8, 17, grids.iq2_s);
  rank_levels(kIq3XxsGrid, 4, 8, grids.iq3_xxs);
  rank_levels(kIq3SGrid, 1, 2, grids.iq3_s);
  return grids;
}

}  // namespace

const LevelGrids kLevelGrids = make_level_grids();

}  // namespace benthic::cpu
