#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/numbers.h"

namespace benthic {

struct LogitBias {
  Token token = 0;
  float bias = 0;  // minus infinity forbids the token
};

// Applied in this order: bias, penalties, temperature, top-k, top-p, min-p. Each default changes nothing.
struct SamplingOptions {
  float temperature = 1;  // 0 takes the most likely token
  int top_k = 0;          // 0 keeps all
  float top_p = 1;
  float min_p = 0;
  float repeat_penalty = 1;
  int repeat_last_n = 64;       // how many tokens of the prompt and reply repeat_penalty sees; -1 for all
  float presence_penalty = 0;   // counts the reply alone
  float frequency_penalty = 0;  // counts the reply alone
  std::vector<LogitBias> logit_bias;
  uint64_t seed = 0;    // see random_seed()
  uint32_t choice = 0;  // tells apart several replies to one request

  // Throws an Error that names the first value out of range.
  void validate(size_t vocabulary_size) const;
};

// For a request that names no seed.
uint64_t random_seed();

// What came before the token to be drawn.
struct TokenHistory {
  std::span<const Token> tokens;  // the prompt, then the reply so far
  size_t reply_length = 0;        // how many at the end are the reply; may exceed what is left after a context shift
  uint64_t dropped = 0;           // tokens that a context shift removed
};

// Chooses tokens. The choice is a pure function of the options, the logits and the history, on every processor, so a
// position can be sampled twice or out of order. The object holds scratch memory: one thread at a time.
class Sampler {
 public:
  // Validates the options.
  Sampler(SamplingOptions options, size_t vocabulary_size);
  Sampler(Sampler&&) noexcept;
  Sampler& operator=(Sampler&&) noexcept;
  ~Sampler();

  // Never gives a token whose logit is minus infinity. Throws if all are, or if the logits are not numbers.
  Token sample(std::span<const float> logits, const TokenHistory& history);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

struct TokenLogprob {
  Token token = 0;
  float logprob = 0;
};

struct Logprobs {
  float chosen = 0;
  std::vector<TokenLogprob> top;  // most likely first
};

// Natural logarithms of the model's own probabilities, before any sampling option.
Logprobs log_probabilities(std::span<const float> logits, Token chosen, size_t top_count);

}  // namespace benthic
