#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/numbers.h"

namespace benthic {

// Drafts by finding the history's last tokens earlier in the history, and copying what followed them there.
// Every guess is scored against the token that really came, whether or not it was drafted, so learning that a text
// does not repeat itself costs the model nothing.
class PromptLookup {
 public:
  PromptLookup();

  // Up to `most` tokens that are each likelier than not to pay for their verification. `tokens` must extend those of
  // the last call; the tokens that it adds after the first call are the ones that guesses are scored against.
  std::vector<Token> draft(std::span<const Token> tokens, int most);

 private:
  static constexpr int kKinds = 5;

  void index(std::span<const Token> tokens, int end);
  void search(std::span<const Token> tokens, int end);
  void score(bool right);

  // Chains of the positions that follow the same few tokens, latest first. Position 0 ends a chain.
  std::vector<int> latest_;
  std::vector<int> earlier_;
  int seen_ = 0;
  int source_ = 0;  // where the next token is guessed to come from; 0 if there is no guess
  int matched_ = 0;
  std::array<float, kKinds> chances_;  // that a guess is right, by the length of its match
};

}  // namespace benthic
