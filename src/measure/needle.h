#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbers.h"
#include "text/tokenizer.h"

namespace benthic {

// Dull, varied prose that is the same on every call, of at least `bytes` bytes.
std::string filler_text(size_t bytes);

// A long text in which a code word can be buried.
class Haystack {
 public:
  // Turns a user's message into a whole prompt.
  using Render = std::function<std::vector<Token>(const std::string& message)>;

  // Errors name `origin`.
  Haystack(std::string text, std::string origin, std::string code_word, const Tokenizer& tokenizer, Render render);

  // The first `tokens` tokens of the text, with the code word at the end of the sentence nearest to `percent` of the
  // way through, and then the question.
  std::string message(size_t tokens, int percent) const;
  // Such a message as a prompt of about `depth` tokens, and no more. Throws if the text or the depth is too short.
  std::vector<Token> prompt(int depth, int percent) const;

 private:
  std::string text_;
  std::string origin_;
  std::string code_word_;
  std::vector<size_t> offsets_;  // of the text's tokens, and of its end
  Render render_;
};

struct NeedleTrial {
  int depth = 0;
  int percent = 0;
  bool found = false;
};

// A Markdown table with a row for each depth and a column for each place, and the total. The trials are in that order.
std::string needle_grid(std::span<const NeedleTrial> trials, size_t places);

}  // namespace benthic
