#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "chat/reply.h"
#include "chat/reply_syntax.h"

namespace benthic {

// A text at which prose turns into a call.
struct CallTrigger {
  std::string text;
  std::string sequel;          // what a constrained call goes on with
  bool only_at_start = false;  // of the answer
};

// What a prompt and the options mean for one reply. Its parser and its constraint share them, and so agree.
struct ReplyRules {
  // Throws invalid_argument for options that contradict each other or the prompt.
  ReplyRules(Tokenizer vocabulary, const Prompt& prompt, const ReplyOptions& options);

  const Tool* find_tool(std::string_view name) const;
  // The token for one of the markers of the calls' syntax.
  std::optional<Token> marker(std::string_view text) const;
  bool is_marker(Token token) const;
  // A control token has no text, except for a marker inside a call.
  std::string_view text_of(Token token, bool in_call) const;

  Tokenizer tokenizer;
  ReplySyntax syntax;
  Prompt::Next next;
  std::optional<Token> reasoning_start;
  std::optional<Token> reasoning_end;

  bool is_shaped;           // by a schema or a grammar
  std::vector<Tool> tools;  // that may be called; with none, the reply is not searched for calls
  bool requires_call;
  bool forbids_calls;
  bool constrains_calls;
  bool parallel_calls;
  std::vector<Token> markers;
  std::optional<Token> opener;  // if it is a token, its text spelt out is only text
  std::vector<CallTrigger> triggers;

  Hash id_seed;
  std::vector<std::string> used_ids;
};

}  // namespace benthic
