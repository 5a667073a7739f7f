#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "text/tokenizer/vocabulary.h"

namespace benthic {

constexpr Token no_token = -1;

// The bytes of each token, and the token for given bytes.
class Pieces {
 public:
  explicit Pieces(const Vocabulary& vocabulary);

  const StringList& list() const { return list_; }
  // Finds only what plain text may become: no reserved token and no byte token. Otherwise no_token.
  Token find(std::string_view piece) const;
  // Whether find(piece) would give `token`, without the search.
  bool is(Token token, std::string_view piece) const {
    return static_cast<size_t>(token) < list_.size() && findable_[token] && list_[token] == piece;
  }
  // The token that stands for one byte where merging starts, or no_token.
  Token of_byte(char byte) const { return byte_tokens_[static_cast<uint8_t>(byte)]; }

 private:
  // Four bytes, so that the table stays in the processor's cache.
  struct Slot {
    Token token : 24 = no_token;
    uint32_t tag : 8 = 0;  // the low byte of the piece's hash
  };

  // The slot that holds `piece`, or the empty one where it would go.
  size_t slot_of(std::string_view piece, uint64_t hash) const;

  StringList list_;
  std::vector<Slot> slots_;  // open addressing, at most half full
  std::vector<bool> findable_;
  std::array<Token, 256> byte_tokens_{};
};

}  // namespace benthic
