#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/numbers.h"
#include "text/grammar/character_set.h"
#include "text/tokenizer.h"

namespace benthic::grammar {

using Mask = std::vector<uint64_t>;

inline void set_bit(Mask& mask, Token token) { mask[token >> 6] |= uint64_t{1} << (token & 63); }
inline void clear_bit(Mask& mask, Token token) { mask[token >> 6] &= ~(uint64_t{1} << (token & 63)); }
inline bool has_bit(const Mask& mask, Token token) { return (mask[token >> 6] >> (token & 63) & 1) != 0; }

struct Piece {
  std::string_view bytes;
  Token token = 0;
};

class TokenTrie {
 public:
  static constexpr Token no_token = -1;

  struct Branch {
    uint32_t first_child = 0;
    Token token = no_token;  // that ends here
    uint16_t child_count = 0;
    uint8_t byte = 0;
  };

  TokenTrie() = default;
  // The pieces are in order, distinct and not empty.
  explicit TokenTrie(std::span<const Piece> pieces);

  const Branch& root() const { return branches_[0]; }
  std::span<const Branch> children(const Branch& branch) const {
    return {branches_.data() + branch.first_child, branch.child_count};
  }

 private:
  std::vector<Branch> branches_;
};

// The vocabulary in two parts: the tokens that are whole characters from one set, and the rest.
struct Slice {
  // Few tokens have more characters than this.
  static constexpr size_t short_length = 16;

  struct LongToken {
    Token token = 0;
    size_t length = 0;
  };

  CharacterSet characters;
  Mask inside;
  std::vector<Mask> up_to_length;      // [short_length + 1]
  std::vector<LongToken> long_tokens;  // the others inside
  TokenTrie rest;
};

// What a TokenIndex holds. Of the tokens that have the same bytes, tries and slices have only the first.
class TokenTables {
 public:
  explicit TokenTables(Tokenizer tokenizer);

  size_t size() const { return tokenizer_.size(); }
  // Nothing for a token that is not text.
  std::string_view text_of(Token token) const;
  size_t longest() const { return longest_; }
  const Mask& text_tokens() const { return text_tokens_; }
  const TokenTrie& trie() const { return trie_; }
  // Each later token with the same bytes as another, and that other.
  std::span<const std::pair<Token, Token>> twins() const { return twins_; }
  // Made on first use; the most recently used are kept.
  std::shared_ptr<const Slice> slice(const CharacterSet& characters) const;

 private:
  Slice make_slice(const CharacterSet& characters) const;

  Tokenizer tokenizer_;
  std::string bytes_;          // of the pieces, in their order
  std::vector<Piece> pieces_;  // sorted
  size_t longest_ = 0;
  Mask text_tokens_;
  TokenTrie trie_;
  std::vector<std::pair<Token, Token>> twins_;

  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const Slice>> slices_;  // the most recently used last
};

}  // namespace benthic::grammar
