#pragma once

#include <optional>
#include <string>
#include <vector>

#include "chat/prompt.h"
#include "text/stop_strings.h"
#include "text/tokenizer.h"
#include "text/utf8.h"

namespace benthic {

// What one token adds to a reply. Both parts are valid UTF-8.
struct ReplyDelta {
  std::string reasoning;
  std::string text;
};

// Turns sampled tokens into text. Control tokens are left out, and stop strings apply only outside reasoning.
class ReplyDecoder {
 public:
  ReplyDecoder(const Tokenizer& tokenizer, Prompt::Next next, const std::vector<std::string>& stop_strings);

  ReplyDelta push(Token token);
  // Whatever was held back.
  ReplyDelta finish();
  // Once there is one, no more text comes.
  const std::optional<std::string>& stop_string() const { return stops_.matched(); }

 private:
  ReplyDelta route(std::string text);

  Tokenizer tokenizer_;
  std::optional<Token> reasoning_start_;  // unset once the answer has begun
  std::optional<Token> reasoning_end_;
  bool in_reasoning_;
  bool drops_space_;             // the one that SentencePiece puts before a text
  bool drops_newlines_ = false;  // those that frame a marker
  Utf8Stream characters_;
  StopMatcher stops_;
};

}  // namespace benthic
