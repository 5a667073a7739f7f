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
constexpr size_t lanes = 4;
constexpr float infinity = std::numeric_limits<float>::infinity();

inline Floats load(const float* values) {
  Floats result;
  std::memcpy(&result, values, sizeof result);
  return result;
}

inline Floats splat(float value) { return Floats{value, value, value, value}; }

inline Floats larger(Floats first, Floats second) { return first > second ? first : second; }

// full_weight * e^x for x <= 0, to a few parts in a million. What is too small to count comes out far below 1.
inline Floats scaled_exp(Floats x) {
  const Floats power = larger(x * 1.44269504F, splat(-100));
  // Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits. The 40 is full_weight's exponent.
  constexpr float rounder = 12582912.0F + 40;
  const Floats rounded = power + rounder;
  const Floats fraction = power - (rounded - rounder);
  // The Taylor series of 2^fraction, for a fraction within 0.5 of zero.
  const Floats square = fraction * fraction;
  const Floats low = 1.0F + fraction * 0.693147181F;
  const Floats middle = 0.240226507F + fraction * 0.0555041087F;
  const Floats high = 0.00961812911F + fraction * 0.00133335581F;
  const Floats series = low + square * (middle + square * high);
  using Bits = uint32_t __attribute__((vector_size(16)));
  return reinterpret_cast<Floats>(reinterpret_cast<Bits>(series) + (reinterpret_cast<Bits>(rounded) << 23));
}

Weight to_weight(float value) { return static_cast<Weight>(static_cast<int64_t>(value)); }

}  // namespace

Weight weight_of(float exponent) { return to_weight(scaled_exp(splat(exponent))[0]); }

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
  if (maximum == -infinity) fail(ErrorKind::invalid_argument, "every token is forbidden; allow some in logit_bias");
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

std::span<const Weight> BlockedLogits::block_weights(float scale) {
  weights_.resize(maxima_.size());
  const float maximum = maximum_;
  for (size_t block = 0; block < maxima_.size(); ++block) {
    const float* values = block_at(block);
    Floats sum{};
#pragma GCC unroll 4
    for (size_t index = 0; index < block_size; index += lanes) {
      sum += scaled_exp((load(values + index) - maximum) * scale);
    }
    weights_[block] = to_weight((sum[0] + sum[1]) + (sum[2] + sum[3]));
  }
  return weights_;
}

}  // namespace benthic
