#include "engine/sampler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <set>

#include "engine/sampler_logits.h"
#include "support/errors.h"

namespace benthic {
namespace {

using Tokens = std::vector<Token>;
using Logits = std::vector<float>;
constexpr float infinity = std::numeric_limits<float>::infinity();

// Multiples of 1/8, so there are ties. A few tokens stand out, and a few are forbidden.
Logits random_logits(size_t size, unsigned seed) {
  std::mt19937 random(seed);
  Logits logits(size);
  for (float& logit : logits) logit = static_cast<float>(random() % 64) / 8 - 20;
  for (int count = 0; count < 6; ++count) logits[random() % size] = -infinity;
  for (int count = 0; count < 12; ++count) logits[random() % size] = static_cast<float>(random() % 32) / 8 - 12;
  return logits;
}

// The definition: sort everything, in double precision.
std::vector<double> expected_probabilities(const Logits& logits, const SamplingOptions& options) {
  Tokens order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Token first, Token second) { return logits[first] > logits[second]; });
  if (options.top_k > 0) order.resize(std::min<size_t>(order.size(), options.top_k));
  const auto weight = [&](Token token) {
    return std::exp(double{logits[token] - logits[order[0]]} / options.temperature);
  };
  double total = 0;
  for (const Token token : order) total += weight(token);

  std::vector<double> probabilities(logits.size());
  double kept = 0;
  for (const Token token : order) {
    if (weight(token) < options.min_p) break;
    probabilities[token] = weight(token);
    kept += weight(token);
    if (kept >= options.top_p * total) break;
  }
  for (double& probability : probabilities) probability /= kept;
  return probabilities;
}

Tokens draws(const Logits& logits, const SamplingOptions& options, uint64_t count) {
  Sampler sampler(options, logits.size());
  Tokens tokens;
  while (tokens.size() < count) tokens.push_back(sampler.sample(logits, {.dropped = tokens.size()}));
  return tokens;
}

std::set<Token> support(const Logits& logits, const SamplingOptions& options) {
  const Tokens tokens = draws(logits, options, 500);
  return {tokens.begin(), tokens.end()};
}

Token greedy(const Logits& logits, SamplingOptions options, const Tokens& tokens = {}, size_t reply_length = 0) {
  options.temperature = 0;
  Sampler sampler(options, logits.size());
  const Token token = sampler.sample(logits, {tokens, reply_length});
  EXPECT_EQ(sampler.sample(logits, {tokens, reply_length}), token) << "one call affected the next";
  return token;
}

TEST(Sampler, DrawsFromTheDefinedDistribution) {
  const SamplingOptions settings[] = {
      {},
      {.temperature = 0.4F},
      {.temperature = 3},
      {.top_k = 3},
      {.temperature = 4, .top_k = 40},
      {.top_k = 100000},
      {.top_p = 0.6F},
      {.top_p = 0.995F},
      {.temperature = 2, .top_p = 0.8F},
      {.min_p = 0.1F},
      {.min_p = 0.002F},
      {.temperature = 1.5F, .top_p = 0.9F, .min_p = 0.05F},
      {.temperature = 0.8F, .top_k = 20, .top_p = 0.9F, .min_p = 0.05F},
  };
  constexpr int count = 10000;
  unsigned seed = 0;
  for (const SamplingOptions& options : settings) {
    const Logits logits = random_logits(333, ++seed);
    const std::vector<double> expected = expected_probabilities(logits, options);
    std::vector<int> seen(logits.size());
    for (const Token token : draws(logits, options, count)) ++seen[token];
    for (size_t token = 0; token < logits.size(); ++token) {
      const double mean = count * expected[token];
      ASSERT_NEAR(seen[token], mean, mean == 0 ? 0 : 4.5 * std::sqrt(mean) + 3) << "setting " << seed << ", " << token;
    }
  }
}

TEST(Sampler, BreaksTiesByLowestIndex) {
  Logits logits(200, 0);
  logits[70] = logits[71] = logits[130] = logits[199] = 30;
  EXPECT_EQ(greedy(logits, {}), 70);
  EXPECT_EQ(support(logits, {.top_k = 1}), std::set<Token>{70});
  EXPECT_EQ(support(logits, {.top_p = 0}), std::set<Token>{70});
  EXPECT_EQ(support(logits, {.top_k = 3}), (std::set<Token>{70, 71, 130}));
  EXPECT_EQ(support(logits, {.top_p = 0.4F}), (std::set<Token>{70, 71}));
  EXPECT_EQ(support(logits, {.min_p = 1}), (std::set<Token>{70, 71, 130, 199}));
}

TEST(Sampler, TopPReachesFarBelowTheMaximum) {
  // The tail holds 45% of the probability, though each of its tokens is e^-11 times as likely as the first.
  Logits logits(50000, -11);
  logits[0] = 0;
  const Tokens tokens = draws(logits, {.top_p = 0.75F}, 100);
  const double last_kept = (0.75 * (1 + 49999 * std::exp(-11)) - 1) / std::exp(-11);
  EXPECT_LE(std::ranges::max(tokens), last_kept + 2);
  EXPECT_GE(std::ranges::max(tokens), last_kept * 0.75);
}

TEST(Sampler, AFarTailGetsItsShareAndNoMore) {
  // Half of the tail is forbidden, so judging it by the maxima of its blocks would double its share.
  Logits logits(64000, -10.01F);
  for (size_t token = 1; token < logits.size(); token += 2) logits[token] = -infinity;
  logits[0] = 0;
  const Tokens tokens = draws(logits, {}, 600);
  EXPECT_NEAR(static_cast<double>(std::ranges::count(tokens, 0)) / 600, 1 / (1 + 31999 * std::exp(-10.01)), 0.07);
  for (const Token token : tokens) ASSERT_EQ(token % 2, 0);
}

TEST(Sampler, ADrawDependsOnSeedChoiceAndTokenCountAlone) {
  const Logits logits(1000, 0);
  const Tokens first = draws(logits, {.seed = 7}, 20);
  EXPECT_NE(draws(logits, {.seed = 8}, 20), first);
  EXPECT_NE(draws(logits, {.seed = 7, .choice = 1}, 20), first);
  EXPECT_NE(draws(logits, {.seed = 7, .choice = 1}, 20), draws(logits, {.seed = 8}, 20));

  Sampler sampler({.seed = 7}, logits.size());
  for (size_t count = 20; count-- > 0;) {
    const Tokens kept(count / 2, 5);
    EXPECT_EQ(sampler.sample(logits, {.tokens = kept, .dropped = count - kept.size()}), first[count]);
  }
}

// A seed must give the same reply on every machine and in every release. The ids come from splitmix64 in Python.
TEST(Sampler, ASeedsDrawsArePinned) {
  EXPECT_EQ(draws(Logits(2000, 0), {.top_k = 1000, .seed = 42, .choice = 1}, 6),
            (Tokens{251, 978, 849, 381, 121, 804}));
}

TEST(Sampler, RepeatPenaltyShrinksSeenLogitsOnceWithinItsWindow) {
  EXPECT_EQ(greedy({4, 2.1F}, {.repeat_penalty = 2}, {0}), 1);
  EXPECT_EQ(greedy({4, 1.9F}, {.repeat_penalty = 2}, {0, 0, 0}), 0);
  EXPECT_EQ(greedy({-1, -1.9F}, {.repeat_penalty = 2}, {0}), 1);
  EXPECT_EQ(greedy({4, 3, 0}, {.repeat_penalty = 2, .repeat_last_n = 2}, {0, 2, 2}), 0);
  EXPECT_EQ(greedy({4, 3, 0}, {.repeat_penalty = 2, .repeat_last_n = -1}, {0, 2, 2, -5, 99}), 1);
  EXPECT_EQ(greedy({4, 3}, {.repeat_penalty = 2, .repeat_last_n = 0}, {0}), 0);
}

TEST(Sampler, PresenceAndFrequencyCountOnlyTheReply) {
  EXPECT_EQ(greedy({2.5F, 0}, {.presence_penalty = 2}, {0, 0, 0}, 3), 0);
  EXPECT_EQ(greedy({1.5F, 0}, {.presence_penalty = 2}, {0}, 1), 1);
  EXPECT_EQ(greedy({1.5F, 0}, {.presence_penalty = 2}, {0}, 0), 0);
  EXPECT_EQ(greedy({2.5F, 0}, {.frequency_penalty = 1}, {0, 0, 0}, 2), 0);
  EXPECT_EQ(greedy({2.5F, 0}, {.frequency_penalty = 1}, {0, 0, 0}, 9), 1);
}

TEST(Sampler, BiasFavoursAndForbids) {
  EXPECT_EQ(greedy({3, 0}, {.logit_bias = {{1, 2}, {1, 2}}}), 1);
  EXPECT_EQ(greedy({0, -infinity}, {.logit_bias = {{1, 100}}}), 0);
  EXPECT_EQ(support({9, 0, 0}, {.logit_bias = {{0, -infinity}}}), (std::set<Token>{1, 2}));
  EXPECT_EQ(error_of([] { greedy({1}, {.logit_bias = {{0, -infinity}}}); }),
            "every token that could come next is forbidden; allow some in logit_bias");
}

TEST(Sampler, SurvivesExtremeValues) {
  constexpr float largest = std::numeric_limits<float>::max();
  for (const float temperature : {1e-44F, 1e-19F, 1.0F, largest}) {
    for (SamplingOptions options : {SamplingOptions{}, {.top_k = 2}, {.top_p = 0.999F}, {.min_p = 1e-30F}}) {
      options.temperature = temperature;
      EXPECT_EQ(support({-infinity, largest, -largest, largest, -infinity}, options).count(1), 1);
      EXPECT_EQ(support({-infinity, -largest, -infinity}, options), std::set<Token>{1});
    }
  }
  EXPECT_EQ(greedy({1, 2}, {.repeat_penalty = 1e-44F, .frequency_penalty = -largest}, {0, 0}, 2), 0);
}

TEST(Sampler, RefusesLogitsThatAreNotNumbers) {
  for (const float bad : {std::nanf(""), infinity}) {
    for (size_t place = 0; place < 70; ++place) {
      Logits logits(70, 0);
      logits[place] = bad;
      ASSERT_NE(error_of([&] { greedy(logits, {}); }).find("NaN or infinite"), std::string::npos);
    }
  }
}

TEST(Sampler, NamesAnOptionOutOfRange) {
  const std::pair<SamplingOptions, std::string> cases[] = {
      {{.temperature = -1}, "temperature is -1"},
      {{.temperature = std::nanf("")}, "temperature is nan"},
      {{.top_k = -2}, "top_k is -2"},
      {{.top_p = 1.5F}, "top_p is 1.5"},
      {{.min_p = -0.5F}, "min_p is -0.5"},
      {{.repeat_penalty = 0}, "repeat_penalty is 0"},
      {{.repeat_last_n = -2}, "repeat_last_n is -2"},
      {{.presence_penalty = infinity}, "presence_penalty is inf"},
      {{.frequency_penalty = -infinity}, "frequency_penalty is -inf"},
      {{.logit_bias = {{10, 1}}}, "logit_bias names token 10"},
      {{.logit_bias = {{-1, 1}}}, "logit_bias names token -1"},
      {{.logit_bias = {{1, infinity}}}, "a logit_bias is inf"},
  };
  for (const auto& [options, expected] : cases) {
    const std::string message = error_of([&given = options] { Sampler(given, 10); });
    EXPECT_TRUE(message.starts_with(expected)) << message;
  }
}

TEST(Sampler, WeightsFollowExp) {
  EXPECT_EQ(weight_of(0), full_weight);
  EXPECT_EQ(weight_of(-infinity), 0);
  for (int step = 0; step < 10000; ++step) {
    const float exponent = static_cast<float>(step) * -0.011F;
    const double expected = full_weight * std::exp(double{exponent});
    ASSERT_NEAR(static_cast<double>(weight_of(exponent)), expected, 1 + expected * 6e-6) << exponent;
  }
}

TEST(Logprobs, EqualTheLogSoftmax) {
  const Logits logits = random_logits(5000, 3);
  const std::vector<double> expected = expected_probabilities(logits, {});
  Tokens order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Token first, Token second) { return logits[first] > logits[second]; });

  for (const size_t count : {0, 1, 20, 100}) {
    const Logprobs logprobs = log_probabilities(logits, order[300], count);
    EXPECT_NEAR(logprobs.chosen, std::log(expected[order[300]]), 1e-5);
    ASSERT_EQ(logprobs.top.size(), count);
    for (size_t rank = 0; rank < count; ++rank) {
      EXPECT_EQ(logprobs.top[rank].token, order[rank]);
      EXPECT_NEAR(logprobs.top[rank].logprob, std::log(expected[order[rank]]), 1e-5);
    }
  }
}

}  // namespace
}  // namespace benthic
