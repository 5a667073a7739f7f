#include "engine/sampler.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <random>
#include <utility>

#include "base/error.h"
#include "engine/sampler_logits.h"

namespace benthic {
namespace {

constexpr float largest_float = std::numeric_limits<float>::max();
// Below this, dividing by the temperature could overflow, and only ties would differ from a temperature of 0.
constexpr float lowest_temperature = 1e-20F;

// Random numbers that depend on nothing but their key.
class Draws {
 public:
  Draws(uint64_t seed, uint64_t choice, uint64_t token_count) {
    for (const uint64_t part : {seed, choice, token_count}) state_ = mix_bits(state_ + step) ^ part;
  }

  Weight below(Weight limit) {
    state_ += step;
    return static_cast<Weight>((static_cast<__uint128_t>(mix_bits(state_)) * limit) >> 64);
  }

  // The index of one of `items`, with a chance in proportion to its weight.
  template <class Items, class Projection = std::identity>
  size_t pick(const Items& items, Projection weight = {}) {
    Weight total = 0;
    for (const auto& item : items) total += std::invoke(weight, item);
    Weight point = below(total);
    size_t index = 0;
    while (point >= std::invoke(weight, items[index])) point -= std::invoke(weight, items[index++]);
    return index;
  }

 private:
  static constexpr uint64_t step = 0x9E3779B97F4A7C15ULL;
  uint64_t state_ = 0;
};

Weight total_weight(std::span<const Candidate> candidates) {
  Weight total = 0;
  for (const Candidate& candidate : candidates) total += candidate.weight;
  return total;
}

Weight share_of(Weight total, float share) { return static_cast<Weight>(static_cast<double>(total) * share); }

// The least likely of the fewest likeliest candidates that weigh `target`, or of all if they weigh less. It halves the
// range instead of sorting it, and leaves the candidates in no particular order.
Candidate edge_of_nucleus(std::span<Candidate> candidates, Weight target) {
  while (candidates.size() > 1) {
    const size_t half = candidates.size() / 2;
    std::nth_element(candidates.begin(), candidates.begin() + static_cast<ptrdiff_t>(half), candidates.end(),
                     ranks_before);
    const Weight likelier = total_weight(candidates.first(half));
    if (likelier >= target) {
      candidates = candidates.first(half);
    } else {
      candidates = candidates.subspan(half);
      target -= likelier;
    }
  }
  return candidates[0];
}

// Libraries round their logarithms differently; this series gives the same bits everywhere.
double natural_log(double value) {
  int exponent = 0;
  const double mantissa = 2 * std::frexp(value, &exponent);
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int odd = 25; odd > 0; odd -= 2) series = 1.0 / odd + ratio * ratio * series;
  return 2 * ratio * series + (exponent - 1) * std::numbers::ln2;
}

void require(bool holds, std::string_view name, float value, std::string_view range) {
  if (!holds) fail(ErrorKind::invalid_argument, "{} is {}, but must be {}", name, value, range);
}

}  // namespace

void SamplingOptions::validate(size_t vocabulary_size) const {
  require(temperature >= 0 && std::isfinite(temperature), "temperature", temperature, "a number from 0");
  require(top_k >= 0, "top_k", static_cast<float>(top_k), "0 (off) or more");
  require(top_p >= 0 && top_p <= 1, "top_p", top_p, "between 0 and 1");
  require(min_p >= 0 && min_p <= 1, "min_p", min_p, "between 0 and 1");
  require(repeat_penalty > 0 && std::isfinite(repeat_penalty), "repeat_penalty", repeat_penalty, "above 0 (1 is off)");
  require(repeat_last_n >= -1, "repeat_last_n", static_cast<float>(repeat_last_n), "-1 (all) or more");
  require(std::isfinite(presence_penalty), "presence_penalty", presence_penalty, "a finite number");
  require(std::isfinite(frequency_penalty), "frequency_penalty", frequency_penalty, "a finite number");
  for (const auto& [token, bias] : logit_bias) {
    if (static_cast<size_t>(token) >= vocabulary_size) {
      fail(ErrorKind::invalid_argument, "logit_bias names token {}, but the model's tokens are 0 to {}", token,
           vocabulary_size - 1);
    }
    require(bias <= largest_float, "a logit_bias", bias, "a finite number or minus infinity");
  }
}

uint64_t random_seed() {
  // 32 bits survive any client's JSON, so a reported seed can be sent back.
  return std::random_device()();
}

class Sampler::Implementation {
 public:
  Implementation(SamplingOptions options, size_t vocabulary_size)
      : options_(std::move(options)), vocabulary_size_(vocabulary_size) {
    options_.validate(vocabulary_size);
  }

  Token sample(std::span<const float> logits, const TokenHistory& history) {
    BENTHIC_CHECK(logits.size() == vocabulary_size_);
    row_.assign(adjusted(logits, history));
    if (options_.temperature < lowest_temperature) return row_.most_likely();

    Draws draws(options_.seed, options_.choice, history.dropped + history.tokens.size());
    if (options_.top_k > 0 && std::cmp_less(options_.top_k, vocabulary_size_)) {
      row_.collect_top(options_.top_k, candidates_);
      keep_likely(share_of(weigh(row_.maximum()), options_.top_p));
    } else if (options_.top_p < 1 || options_.min_p > 0) {
      keep_likely(collect_nucleus());
    } else {
      // With every token in play, draw a block and then a token in it.
      row_.collect_block(draw_block(draws), candidates_);
      weigh(std::ranges::min(candidates_, ranks_before).logit);
    }
    return candidates_[draws.pick(candidates_, &Candidate::weight)].token;
  }

 private:
  float scale() const { return 1 / options_.temperature; }

  std::span<const float> adjusted(std::span<const float> logits, const TokenHistory& history) {
    const bool repeats = options_.repeat_penalty != 1 && options_.repeat_last_n != 0;
    const bool counts = options_.presence_penalty != 0 || options_.frequency_penalty != 0;
    if (!repeats && !counts && options_.logit_bias.empty()) return logits;

    adjusted_.assign(logits.begin(), logits.end());
    for (const auto& [token, bias] : options_.logit_bias) {
      if (std::isfinite(adjusted_[token])) adjusted_[token] = std::min(adjusted_[token] + bias, largest_float);
    }
    if (repeats) {
      const size_t window = options_.repeat_last_n < 0 ? history.tokens.size() : options_.repeat_last_n;
      penalise(history.tokens, window, [penalty = options_.repeat_penalty](float logit, float /*count*/) {
        return logit > 0 ? logit / penalty : logit * penalty;
      });
    }
    if (counts) {
      penalise(history.tokens, history.reply_length, [this](float logit, float count) {
        return logit - (options_.presence_penalty + count * options_.frequency_penalty);
      });
    }
    return adjusted_;
  }

  // Changes the logit of each different token among the last `window`, once.
  template <class Change>
  void penalise(std::span<const Token> tokens, size_t window, Change change) {
    counts_.resize(vocabulary_size_);
    seen_.clear();
    for (const Token token : tokens.last(std::min(window, tokens.size()))) {
      if (static_cast<size_t>(token) < vocabulary_size_ && counts_[token]++ == 0) seen_.push_back(token);
    }
    for (const Token token : seen_) {
      const auto count = static_cast<float>(std::exchange(counts_[token], 0));
      float& logit = adjusted_[token];
      if (std::isfinite(logit)) logit = std::clamp(change(logit, count), -largest_float, largest_float);
    }
  }

  // Drawing by the bounds, and again if the draw falls in a bound's excess, is the same as drawing by the weights.
  size_t draw_block(Draws& draws) {
    const std::span<const Weight> bounds = row_.block_weight_bounds(scale());
    while (true) {
      const size_t block = draws.pick(bounds);
      if (draws.below(bounds[block]) < row_.block_weight(block, scale())) return block;
    }
  }

  // Gives the candidates their weights, and returns the total.
  Weight weigh(float maximum) {
    const float factor = scale();
    for (Candidate& candidate : candidates_) candidate.weight = weight_of((candidate.logit - maximum) * factor);
    return total_weight(candidates_);
  }

  // Reaches further and further below the maximum until the candidates hold all that top-p and min-p can keep.
  // Returns the weight that top-p asks for.
  Weight collect_nucleus() {
    const Weight target =
        options_.top_p < 1 ? share_of(row_.total_weight(scale()), options_.top_p) : std::numeric_limits<Weight>::max();
    // Nothing has any weight beyond the last reach.
    for (const float reach : {3.5F, 6.0F, 8.0F, 10.0F, 13.0F, 30.0F}) {
      row_.collect_from(row_.maximum() - reach * options_.temperature, candidates_);
      if (weigh(row_.maximum()) >= target || weight_of(-reach) < share_of(full_weight, options_.min_p)) break;
    }
    return target;
  }

  // Applies top-p, which asks for the weight `target`, and min-p.
  void keep_likely(Weight target) {
    if (options_.top_p < 1) {
      ranked_ = candidates_;
      const Candidate edge = edge_of_nucleus(ranked_, target);
      std::erase_if(candidates_, [&](const Candidate& candidate) { return ranks_before(edge, candidate); });
    }
    const Weight lightest = share_of(full_weight, options_.min_p);
    std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.weight < lightest; });
  }

  SamplingOptions options_;
  size_t vocabulary_size_;
  BlockedLogits row_;
  std::vector<float> adjusted_;
  std::vector<uint32_t> counts_;  // by token; all zero between calls
  std::vector<Token> seen_;
  std::vector<Candidate> candidates_;  // in the order of their ids, which is the order of the draw
  std::vector<Candidate> ranked_;
};

Sampler::Sampler(SamplingOptions options, size_t vocabulary_size)
    : implementation_(std::make_unique<Implementation>(std::move(options), vocabulary_size)) {}
Sampler::Sampler(Sampler&&) noexcept = default;
Sampler& Sampler::operator=(Sampler&&) noexcept = default;
Sampler::~Sampler() = default;

Token Sampler::sample(std::span<const float> logits, const TokenHistory& history) {
  return implementation_->sample(logits, history);
}

Logprobs log_probabilities(std::span<const float> logits, Token chosen, size_t top_count) {
  BENTHIC_CHECK(static_cast<size_t>(chosen) < logits.size());
  BlockedLogits row;
  row.assign(logits);
  const double log_total = natural_log(static_cast<double>(row.total_weight(1)) / full_weight);
  const auto logprob = [&](float logit) { return static_cast<float>(double{logit} - row.maximum() - log_total); };

  std::vector<Candidate> top;
  row.collect_top(top_count, top);
  std::ranges::sort(top, ranks_before);
  Logprobs result{.chosen = logprob(logits[chosen])};
  for (const Candidate& candidate : top) result.top.push_back({candidate.token, logprob(candidate.logit)});
  return result;
}

}  // namespace benthic
