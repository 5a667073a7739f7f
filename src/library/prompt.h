#pragma once

#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "benthic/benthic.h"
#include "chat/prompt.h"

namespace benthic {

class LoadedModel;

std::vector<Token> encode_text(const Tokenizer& tokenizer, std::string_view text, ControlTokens control_tokens,
                               bool add_bos);

}  // namespace benthic

struct benthic_prompt {
  struct Text {
    std::string text;
    benthic::ControlTokens control_tokens;
  };
  using Tokens = std::vector<benthic::Token>;
  struct Rows {
    benthic::Insert insert;
    benthic::Token token = 0;  // that each row counts as, where an id matters
  };

  // Throws if it is empty, or a part does not suit the model.
  benthic::Prompt for_model(const benthic::LoadedModel& model) const;

  mutable std::mutex mutex;
  std::vector<std::variant<Text, Tokens, benthic::Image, Rows>> parts;
};
