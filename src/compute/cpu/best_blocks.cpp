#include "compute/cpu/best_blocks.h"

#include <algorithm>
#include <array>
#include <bit>

namespace benthic::cpu {
namespace {

struct Cut {
  uint32_t bits;  // of the score at the rank asked for
  size_t ties;    // how many of the scores that equal it are within that rank
};

// Floats that are not negative order as their bits do, so this settles the score a byte at a time. Unlike
// std::nth_element it has no branch to mispredict. `rank` counts from one; the scores are overwritten.
Cut find_cut(std::span<uint32_t> scores, size_t rank) {
  for (const int shift : {23, 15, 7, 0}) {
    const auto digit = [shift](uint32_t bits) { return (bits >> shift) & 0xff; };
    std::array<uint32_t, 256> counts{};
    for (const uint32_t bits : scores) ++counts[digit(bits)];
    uint32_t chosen = 255;
    for (; counts[chosen] < rank; --chosen) rank -= counts[chosen];
    size_t kept = 0;
    for (const uint32_t bits : scores) {
      scores[kept] = bits;
      kept += digit(bits) == chosen ? 1 : 0;
    }
    scores = scores.first(kept);
    if (kept == 1) break;
  }
  return {scores[0], rank};
}

}  // namespace

// A score that, going by a sample, about twice as many scores reach as are wanted.
float BestBlocks::estimate_floor(std::span<const float> scores, size_t wanted) {
  constexpr size_t kSampledAbove = 32;
  const size_t stride = 2 * wanted / kSampledAbove + 1;
  if (stride < 4 || scores.size() < 4 * wanted) return 0;
  ranked_.clear();
  for (size_t at = 0; at < scores.size(); at += stride) ranked_.push_back(std::bit_cast<uint32_t>(scores[at]));
  return std::bit_cast<float>(find_cut(ranked_, kSampledAbove).bits);
}

size_t BestBlocks::collect(std::span<const float> scores, float floor) {
  if (candidates_.size() < scores.size()) candidates_.resize(2 * scores.size());
  int32_t* const candidates = candidates_.data();
  size_t count = 0;
  for (size_t at = 0; at < scores.size(); ++at) {
    candidates[count] = static_cast<int32_t>(at);
    count += std::bit_cast<uint32_t>(scores[at]) >= std::bit_cast<uint32_t>(floor) ? 1 : 0;
  }
  return count;
}

void BestBlocks::choose(std::span<const float> scores, std::span<int32_t> out) {
  size_t count = collect(scores, estimate_floor(scores, out.size()));
  if (count < out.size()) count = collect(scores, 0);

  ranked_.resize(count);
  for (size_t at = 0; at < count; ++at) ranked_[at] = std::bit_cast<uint32_t>(scores[candidates_[at]]);
  Cut cut = find_cut(ranked_, out.size());
  for (size_t at = 0, taken = 0; taken < out.size(); ++at) {
    const auto bits = std::bit_cast<uint32_t>(scores[candidates_[at]]);
    out[taken] = candidates_[at];
    taken += bits > cut.bits ? 1 : 0;
    if (bits == cut.bits && cut.ties > 0) {
      --cut.ties;
      ++taken;
    }
  }
}

}  // namespace benthic::cpu
