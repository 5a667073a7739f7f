#pragma once

#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "benthic/benthic.h"
#include "chat/message.h"
#include "chat/prompt.h"

namespace benthic {

std::vector<Token> encode_text(const Tokenizer& tokenizer, std::string_view text, ControlTokens control_tokens,
                               bool add_bos);

}  // namespace benthic

struct benthic_prompt {
  struct Text {
    std::string text;
    benthic::ControlTokens control_tokens;
  };
  using Tokens = std::vector<benthic::Token>;

  Tokens tokens(const benthic::Tokenizer& tokenizer) const;

  mutable std::mutex mutex;
  std::vector<std::variant<Text, Tokens>> parts;
};

struct benthic_conversation {
  benthic::Conversation copy() const;

  benthic::Conversation value;
  mutable std::mutex mutex;
};
