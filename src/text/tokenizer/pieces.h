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
  Token find(std::string_view piece) const { return slots_[slot_of(piece, hash_of(piece))].token; }
  // The token that stands for one byte where merging starts, or no_token.
  Token of_byte(char byte) const { return byte_tokens_[static_cast<uint8_t>(byte)]; }

 private:
  struct Slot {
    uint32_t hash = 0;
    Token token = no_token;
  };

  static uint32_t hash_of(std::string_view piece);
  // The slot that holds `piece`, or the empty one where it would go.
  size_t slot_of(std::string_view piece, uint32_t hash) const;

  StringList list_;
  std::vector<Slot> slots_;  // open addressing, at most half full
  std::array<Token, 256> byte_tokens_{};
};

}  // namespace benthic
