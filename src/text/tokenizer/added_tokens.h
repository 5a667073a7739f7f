#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"
#include "text/tokenizer/vocabulary.h"

namespace benthic {

// Whether a token carries meaning for a chat template, so that text from a message must never become it. That is every
// added token but those that are ordinary text: words, white space and the tags of HTML.
bool is_reserved(std::string_view piece, TokenType type);

// The tokens that are matched whole, before the text is split and merged.
class AddedTokens {
 public:
  struct Match {
    Token token;
    ByteRange range;  // with any white space that the token swallows
  };

  AddedTokens(const Vocabulary& vocabulary, const StringList& pieces);

  // Leftmost first, and then longest. No reserved token touches a byte of `literal`.
  std::vector<Match> find_all(std::string_view text, std::span<const ByteRange> literal) const;
  std::optional<Token> find(std::string_view piece) const;

 private:
  struct Entry {
    std::string piece;
    Token token;
    bool reserved;
    bool strip_left = false;
    bool strip_right = false;
  };

  // The longest entry that `text` starts with, or null. A reserved one may be `reserved_limit` bytes at most.
  const Entry* longest_prefix(std::string_view text, size_t reserved_limit) const;

  std::vector<Entry> entries_;        // sorted by piece
  std::array<size_t, 257> starts_{};  // [b]: the first entry whose first byte is b or more
};

}  // namespace benthic
