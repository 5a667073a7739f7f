#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace benthic::cpu {

// Finds the highest scores in time linear in their number. It keeps its working memory between calls.
class BestBlocks {
 public:
  // Fills `out` with the indices of the out.size() highest scores, in rising order; the lower index wins a tie.
  // There are more scores than that, and none is negative or NaN.
  void choose(std::span<const float> scores, std::span<int32_t> out);

 private:
  float estimate_floor(std::span<const float> scores, size_t wanted);
  size_t collect(std::span<const float> scores, float floor);

  std::vector<int32_t> candidates_;
  std::vector<uint32_t> ranked_;
};

}  // namespace benthic::cpu
