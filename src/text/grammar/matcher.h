#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/numbers.h"
#include "text/grammar/grammar.h"
#include "text/grammar/token_index.h"

namespace benthic {

// Follows one text through a grammar. What it has accepted can always be completed. It is cheap to make, keeps its
// grammar and index alive, and is for one thread at a time. Any method throws an invalid_argument Error if the grammar
// proves too ambiguous to follow.
class GrammarMatcher {
 public:
  GrammarMatcher(Grammar grammar, TokenIndex index);
  GrammarMatcher(GrammarMatcher&&) noexcept;
  GrammarMatcher& operator=(GrammarMatcher&&) noexcept;
  ~GrammarMatcher();

  // These return false, and change nothing, if the grammar does not allow it.
  bool accept(Token token);
  bool accept_bytes(std::string_view bytes);
  // Goes back to the start, and keeps what it has learnt about the grammar.
  void reset();

  // The text may end here. The matcher knows no stop tokens: the caller allows them when this is true.
  bool is_complete() const;
  // Something more may follow.
  bool can_continue() const;

  // Whether accept() would succeed.
  bool allows(Token token);
  // Bit t % 64 of word t / 64 is allows(t), for each token of the vocabulary. Valid until the next non-const call.
  std::span<const uint64_t> mask();
  // Up to `limit` bytes that every continuation starts with. They stop where the text may end or a token() may come.
  std::string forced_bytes(size_t limit);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace benthic
