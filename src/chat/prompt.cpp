#include "chat/prompt.h"

#include "text/tokenizer.h"

namespace benthic {

Prompt raw_prompt(const Tokenizer& tokenizer, std::string_view text, std::vector<Token> stop_tokens,
                  ControlTokens control_tokens) {
  const ByteRange whole{0, text.size()};
  const std::span<const ByteRange> literal(&whole, control_tokens == ControlTokens::literal && !text.empty() ? 1 : 0);
  return {.tokens = tokenizer.encode(text, {.literal = literal, .add_bos = true}),
          .stop_tokens = std::move(stop_tokens)};
}

}  // namespace benthic
