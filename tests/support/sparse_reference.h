#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "base/half.h"
#include "compute/stores.h"

// Sparse attention as its equations state it, in double precision and without pages.

namespace benthic::reference {

// Appends rope(rms_norm(the mean of a block's raw keys)), rounded to 16 bits as a stored key is.
inline void append_index_key(const float* raw_keys, size_t stride, int block_tokens, std::span<const float> weight,
                             double epsilon, std::span<const float> angles, std::vector<float>& index_keys) {
  const size_t size = weight.size();
  std::vector<double> storage(size);
  double* key = storage.data();
  double squares = 0;
  for (size_t at = 0; at < size; ++at) {
    for (int token = 0; token < block_tokens; ++token) key[at] += double{raw_keys[token * stride + at]} / block_tokens;
    squares += key[at] * key[at];
  }
  const double length = std::sqrt(squares / static_cast<double>(size) + epsilon);
  for (size_t at = 0; at < size; ++at) key[at] *= weight[at] / length;
  const size_t half = angles.size() / 2;
  for (size_t at = 0; at < half; ++at) {
    const double first = key[at];
    key[at] = first * angles[at] - key[half + at] * angles[half + at];
    key[half + at] = key[half + at] * angles[at] + first * angles[half + at];
  }
  for (size_t at = 0; at < size; ++at) index_keys.push_back(half_to_float(float_to_half(static_cast<float>(key[at]))));
}

inline double dot(const float* left, const float* right, size_t size) {
  double sum = 0;
  for (size_t at = 0; at < size; ++at) sum += double{left[at]} * right[at];
  return sum;
}

inline std::vector<double> block_scores(std::span<const float> query, std::span<const float> index_keys, size_t size,
                                        int blocks) {
  std::vector<double> scores(blocks);
  for (int block = 0; block < blocks; ++block) {
    for (size_t head = 0; head < query.size(); head += size) {
      scores[block] += std::max(0.0, dot(&query[head], &index_keys[block * size], size));
    }
  }
  return scores;
}

// By what share of the highest score the best block that was dropped beats the worst that was chosen. It is zero for a
// perfect choice, and infinite unless the blocks exist and rise.
inline double selection_error(std::vector<double> scores, std::span<const int32_t> chosen) {
  if (scores.empty()) return 0;
  const double highest = std::ranges::max(scores);
  double worst_chosen = highest;
  int previous = -1;
  for (const int32_t block : chosen) {
    if (block <= previous || block >= std::ssize(scores)) return std::numeric_limits<double>::infinity();
    worst_chosen = std::min(worst_chosen, scores[block]);
    scores[block] = 0;
    previous = block;
  }
  const double excess = std::ranges::max(scores) - worst_chosen;
  return excess > 0 ? excess / highest : 0;
}

// The tokens of the chosen blocks, and those after the last complete block up to `index` itself.
inline std::vector<int> seen_tokens(std::span<const int32_t> chosen, int block_tokens, int index) {
  std::vector<int> tokens;
  for (const int32_t block : chosen) {
    for (int place = 0; place < block_tokens; ++place) tokens.push_back(block * block_tokens + place);
  }
  for (int token = (index + 1) / block_tokens * block_tokens; token <= index; ++token) tokens.push_back(token);
  return tokens;
}

// `keys` and `values` hold a row of every KV head for each token that is seen.
inline std::vector<double> attention(std::span<const float> query, const KvShape& shape, double scale,
                                     std::span<const float* const> keys, std::span<const float* const> values) {
  const size_t size = shape.head_size;
  const size_t sharing = query.size() / size / shape.heads;
  std::vector<double> out(query.size());
  for (size_t head = 0; head * size < query.size(); ++head) {
    const size_t offset = head / sharing * size;
    std::vector<double> weights;
    for (const float* key : keys) weights.push_back(scale * dot(&query[head * size], key + offset, size));
    const double largest = std::ranges::max(weights);
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - largest);
    double* sums = &out[head * size];
    for (size_t token = 0; token < values.size(); ++token) {
      const double weight = weights[token] / total;
      const float* value = values[token] + offset;
      for (size_t at = 0; at < size; ++at) sums[at] += weight * value[at];
    }
  }
  return out;
}

// The largest difference, as a share of the largest expected value. It is infinite if anything is NaN.
inline double relative_error(std::span<const float> found, std::span<const double> expected) {
  if (found.size() != expected.size()) return std::numeric_limits<double>::infinity();
  double difference = 0;
  double largest = 0;
  for (size_t at = 0; at < found.size(); ++at) {
    if (std::isnan(found[at] - expected[at])) return std::numeric_limits<double>::infinity();
    difference = std::max(difference, std::abs(found[at] - expected[at]));
    largest = std::max(largest, std::abs(expected[at]));
  }
  return difference / largest;
}

}  // namespace benthic::reference
