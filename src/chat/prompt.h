#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbers.h"
#include "chat/message.h"
#include "engine/insert.h"

namespace benthic {

class Tokenizer;
struct ReplySyntax;

// Tokens for the engine, and how to read what follows them.
struct Prompt {
  enum class Next {
    continuation,  // more of the same text
    reply,         // a turn of the assistant, which may begin with reasoning
    reasoning,     // a turn whose reasoning the template has opened
    answer,        // more of an answer that has begun
  };

  std::vector<Token> tokens;
  Inserts inserts;              // the images among them
  std::vector<int> boundaries;  // indexes at which one message has ended and the next begins
  std::vector<Token> stop_tokens;
  Next next = Next::continuation;
  std::vector<Tool> tools;                    // that the reply may call
  std::shared_ptr<const ReplySyntax> syntax;  // how the template writes reasoning and calls; null without a template
  std::vector<std::string> call_ids;          // that the conversation has used
  std::string answer;                         // so far, with Next::answer
};

// The markers around reasoning. They count only where the vocabulary has them as tokens.
constexpr std::string_view kReasoningStart = "<think>";
constexpr std::string_view kReasoningEnd = "</think>";

enum class ControlTokens { parsed, literal };

// Text to be continued, with no template.
Prompt raw_prompt(const Tokenizer& tokenizer, std::string_view text, std::vector<Token> stop_tokens,
                  ControlTokens control_tokens);

}  // namespace benthic
