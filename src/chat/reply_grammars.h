#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/hash.h"
#include "chat/reply_rules.h"
#include "text/grammar/matcher.h"

namespace benthic {

// Compiles the grammars that replies need, when they first need them, and keeps the most recent. Any thread may use it.
//
// A call is followed in two parts, so that a tool that is never called costs nothing. Its heading runs to just after
// the tool's name. Its body starts at the end of the name; so they overlap, and a token may span the joint.
class ReplyGrammars {
 public:
  explicit ReplyGrammars(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

  // From the options' JSON schema or GBNF.
  Grammar answer(const ReplyOptions& options);
  Grammar first_heading(const ReplyRules& rules);
  // What may follow a body. Outside a list, that includes nothing.
  Grammar next_heading(const ReplyRules& rules);
  // Throws for a strict tool that cannot be enforced. In a list, it ends with ',' or ']'.
  Grammar body(const ReplyRules& rules, const Tool& tool);

  GrammarMatcher matcher(Grammar grammar);
  // The tokens whose text starts with this, which is not empty.
  std::span<const Token> tokens_starting_with(std::string_view start);

 private:
  Grammar remembered(Hash key, const std::function<Grammar()>& compile);

  Tokenizer tokenizer_;
  std::once_flag index_made_;
  std::optional<TokenIndex> index_;

  std::mutex mutex_;
  std::list<std::pair<Hash, Grammar>> recent_;        // the latest first
  std::map<char, std::vector<Token>> by_first_byte_;  // each in the order of the tokens' texts
};

}  // namespace benthic
