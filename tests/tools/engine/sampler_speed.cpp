// Prints the sampler's median time for a token, on made-up logits of the size of Qwen's vocabulary.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/system.h"
#include "engine/sampler.h"

int main() {
  using namespace benthic;
  // Like a model's: a broad mass of unlikely tokens, and a few hundred that thin out toward the best.
  std::mt19937 random(1);
  std::normal_distribution<float> mass(0, 2);
  std::vector<float> logits(151936);
  for (float& logit : logits) logit = mass(random);
  for (int rank = 1; rank <= 500; ++rank)
    logits[random() % logits.size()] = 20 - 1.7F * std::log(static_cast<float>(rank));
  std::vector<Token> tokens(4096);
  for (Token& token : tokens) token = static_cast<Token>(random() % logits.size());

  const std::pair<const char*, SamplingOptions> settings[] = {
      {"greedy", {.temperature = 0}},
      {"top-k 40, top-p 0.95, min-p 0.05", {.temperature = 0.8F, .top_k = 40, .top_p = 0.95F, .min_p = 0.05F}},
      {"top-k 20, penalties over 4,096 tokens", {.top_k = 20, .repeat_penalty = 1.1F, .presence_penalty = 1.5F}},
      {"min-p 0.05", {.min_p = 0.05F}},
      {"top-p 0.95", {.top_p = 0.95F}},
      {"temperature alone", {}},
  };
  for (const auto& [name, options] : settings) {
    Sampler sampler(options, logits.size());
    std::vector<double> times;
    while (times.size() < 501) {
      const double start = seconds_now();
      sampler.sample(logits, {tokens, tokens.size(), times.size()});
      times.push_back(seconds_now() - start);
    }
    std::ranges::sort(times);
    fmt::print("{:<40}{:>5.0f} us\n", name, times[times.size() / 2] * 1e6);
  }
}
