#include "engine/sampler_logits.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>

#include "base/error.h"

namespace benthic {
namespace {

// Four lanes on every processor, and only operations that IEEE 754 defines exactly.
using Floats = float __attribute__((vector_size(16)));
using Integers = int32_t __attribute__((vector_size(16)));
using Bits = uint32_t __attribute__((vector_size(16)));
constexpr size_t lanes = 4;
constexpr float infinity = std::numeric_limits<float>::infinity();

inline Floats load(const float* values) {
  Floats result;
  std::memcpy(&result, values, sizeof result);
  return result;
}

inline Floats splat(float value) { return Floats{value, value, value, value}; }

inline Floats larger(Floats first, Floats second) { return first > second ? first : second; }

// Turns each x <= 0 into full_weight * e^x, to a few parts in a million; what is too small to count comes out far below
// 1. Each step has its own loop, because the processor overlaps short chains of operations and stalls on one long one.
template <size_t count>
inline void scaled_exp(std::array<Floats, count>& values) {
#pragma GCC unroll 16
  for (Floats& value : values) value = larger(value * 1.44269504F, splat(-100));

  std::array<Bits, count> exponents;
#pragma GCC unroll 16
  for (size_t index = 0; index < count; ++index) {
    // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits. The 40 is full_weight's exponent.
    constexpr float rounder = 12582912.0F + 40;
    const Floats rounded = values[index] + rounder;
    values[index] -= rounded - rounder;
    exponents[index] = reinterpret_cast<Bits>(rounded) << 23;
  }

#pragma GCC unroll 16
  for (size_t index = 0; index < count; ++index) {
    // The Taylor series of 2^fraction, for a fraction within 0.5 of zero.
    const Floats fraction = values[index];
    const Floats square = fraction * fraction;
    const Floats low = 1.0F + fraction * 0.693147181F;
    const Floats middle = 0.240226507F + fraction * 0.0555041087F;
    const Floats high = 0.00961812911F + fraction * 0.00133335581F;
    const Floats series = low + square * (middle + square * high);
    values[index] = reinterpret_cast<Floats>(reinterpret_cast<Bits>(series) + exponents[index]);
  }
}

Weight to_weight(float value) { return static_cast<Weight>(static_cast<int64_t>(value)); }

}  // namespace

Weight weight_of(float exponent) {
  std::array<Floats, 1> values{splat(exponent)};
  scaled_exp(values);
  return to_weight(values[0][0]);
}

const float* BlockedLogits::block_at(size_t block) const {
  return block < logits_.size() / block_size ? &logits_[block * block_size] : tail_.data();
}

void BlockedLogits::assign(std::span<const float> logits) {
  logits_ = logits;
  tail_.fill(-infinity);
  std::ranges::copy(logits.last(logits.size() % block_size), tail_.begin());
  maxima_.resize(divide_up(logits.size(), block_size));

  float maximum = -infinity;
  Integers sound = ~Integers{};
  for (size_t block = 0; block < maxima_.size(); ++block) {
    const float* values = block_at(block);
    Floats even = splat(-infinity);
    Floats odd = even;
#pragma GCC unroll 8
    for (size_t index = 0; index < block_size; index += 2 * lanes) {
      const Floats first = load(values + index);
      const Floats second = load(values + index + lanes);
      even = larger(even, first);
      odd = larger(odd, second);
      sound &= (first < infinity) & (second < infinity);
    }
    const Floats both = larger(even, odd);
    maxima_[block] = std::max(std::max(both[0], both[1]), std::max(both[2], both[3]));
    maximum = std::max(maximum, maxima_[block]);
  }
  maximum_ = maximum;

  if ((sound[0] & sound[1] & sound[2] & sound[3]) == 0) {
    fail(ErrorKind::malformed, "the model gave a logit that is NaN or infinite; its weights may be damaged");
  }
  if (maximum == -infinity)
    fail(ErrorKind::invalid_argument, "every token that could come next is forbidden; allow some in logit_bias");
}

Token BlockedLogits::most_likely() const {
  const size_t block = std::ranges::find(maxima_, maximum_) - maxima_.begin();
  const auto rest = logits_.subspan(block * block_size);
  return static_cast<Token>(block * block_size + (std::ranges::find(rest, maximum_) - rest.begin()));
}

void BlockedLogits::append_from(size_t block, float lowest_logit, std::vector<Candidate>& out) const {
  const float* values = block_at(block);
  for (size_t index = 0; index < block_size; ++index) {
    if (values[index] >= lowest_logit) out.push_back({static_cast<Token>(block * block_size + index), values[index]});
  }
}

void BlockedLogits::collect_from(float lowest_logit, std::vector<Candidate>& out) const {
  lowest_logit = std::max(lowest_logit, std::numeric_limits<float>::lowest());
  out.clear();
  for (size_t block = 0; block < maxima_.size(); ++block) {
    if (maxima_[block] >= lowest_logit) append_from(block, lowest_logit, out);
  }
}

void BlockedLogits::collect_block(size_t block, std::vector<Candidate>& out) const {
  out.clear();
  append_from(block, std::numeric_limits<float>::lowest(), out);
}

void BlockedLogits::collect_top(size_t count, std::vector<Candidate>& out) {
  out.clear();
  if (count == 0) return;
  // At least `count` tokens reach the count-th largest block maximum, and few more do.
  float lowest_logit = -infinity;
  if (count <= maxima_.size()) {
    top_maxima_.resize(count);
    std::ranges::partial_sort_copy(maxima_, top_maxima_, std::greater());
    lowest_logit = top_maxima_.back();
  }
  collect_from(lowest_logit, out);
  if (out.size() <= count) return;

  ranked_ = out;
  const auto first_left_out = ranked_.begin() + static_cast<ptrdiff_t>(count);
  std::nth_element(ranked_.begin(), first_left_out, ranked_.end(), ranks_before);
  std::erase_if(out, [&](const Candidate& candidate) { return !ranks_before(candidate, *first_left_out); });
}

Weight BlockedLogits::block_weight(size_t block, float scale) const {
  const float* values = block_at(block);
  std::array<Floats, block_size / lanes> weights;
#pragma GCC unroll 16
  for (size_t index = 0; index < weights.size(); ++index) {
    weights[index] = (load(values + index * lanes) - maximum_) * scale;
  }
  scaled_exp(weights);
  Floats sum{};
#pragma GCC unroll 8
  for (size_t index = 0; index < weights.size(); index += 2) sum += weights[index] + weights[index + 1];
  return to_weight((sum[0] + sum[1]) + (sum[2] + sum[3]));
}

Weight BlockedLogits::total_weight(float scale) const {
  Weight total = 0;
  for (size_t block = 0; block < maxima_.size(); ++block) total += block_weight(block, scale);
  return total;
}

std::span<const Weight> BlockedLogits::block_weight_bounds(float scale) {
  constexpr float far_below = -10;
  bounds_.resize(maxima_.size());
  for (size_t block = 0; block < maxima_.size(); ++block) {
    const float exponent = (maxima_[block] - maximum_) * scale;
    bounds_[block] = exponent < far_below ? block_size * weight_of(exponent) : block_weight(block, scale);
  }
  return bounds_;
}

}  // namespace benthic
