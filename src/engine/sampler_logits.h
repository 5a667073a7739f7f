#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/numbers.h"

namespace benthic {

// A probability before it is divided by the total, in fixed point, so that sums are exact in any order.
using Weight = uint64_t;
constexpr Weight full_weight = Weight{1} << 40;  // of the most likely token

// full_weight times e to the power of `exponent`, which is at most 0. The same bits on every processor.
Weight weight_of(float exponent);

struct Candidate {
  Token token = 0;
  float logit = 0;
  Weight weight = 0;
};

// More likely, or as likely with a lower index.
constexpr auto ranks_before = [](const Candidate& first, const Candidate& second) {
  return first.logit > second.logit || (first.logit == second.logit && first.token < second.token);
};

// A row of logits, with the maximum of each block of them. One vector pass finds the maxima; after that, a search reads
// only the few blocks that can hold what it wants.
class BlockedLogits {
 public:
  static constexpr size_t block_size = 64;

  // Keeps a view of `logits`. Throws if one is NaN or infinite upward, or if all are minus infinity.
  void assign(std::span<const float> logits);

  float maximum() const { return maximum_; }
  Token most_likely() const;

  // These three replace `out` with tokens in the order of their ids, without weights.
  void collect_from(float lowest_logit, std::vector<Candidate>& out) const;
  void collect_top(size_t count, std::vector<Candidate>& out);
  void collect_block(size_t block, std::vector<Candidate>& out) const;

  // Sums of the weights of exp((logit - maximum) * scale).
  Weight block_weight(size_t block, float scale) const;
  Weight total_weight(float scale) const;
  // Each block's weight or, for one far below the maximum, an upper bound that takes no reading of it.
  std::span<const Weight> block_weight_bounds(float scale);

 private:
  const float* block_at(size_t block) const;
  void append_from(size_t block, float lowest_logit, std::vector<Candidate>& out) const;

  std::span<const float> logits_;
  std::array<float, block_size> tail_{};  // the last, partial block, filled up with minus infinity
  std::vector<float> maxima_;
  float maximum_ = 0;
  std::vector<float> top_maxima_;
  std::vector<Candidate> ranked_;
  std::vector<Weight> bounds_;
};

}  // namespace benthic
