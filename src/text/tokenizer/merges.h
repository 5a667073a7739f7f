#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/pieces.h"

namespace benthic {

struct Merge {
  Token left = no_token;
  Token right = no_token;
  Token result = no_token;
  uint32_t rank = 0;  // the lowest goes first
};

// Which neighbouring tokens join. No merge gives a reserved token.
class Merges {
 public:
  Merges(const Vocabulary& vocabulary, const Pieces& pieces, const AddedTokens& added);

  // Its result is no_token if the two do not join.
  const Merge& find(Token left, Token right) const { return slots_[slot_of(left, right)]; }
  // False if no merge ever joins these two bytes, so that text can be cut between them without changing its tokens.
  bool may_join(char before, char after) const { return joints_[joint_of(before, after)]; }

 private:
  static size_t joint_of(char before, char after) {
    return static_cast<uint8_t>(before) * 256 + static_cast<uint8_t>(after);
  }
  size_t slot_of(Token left, Token right) const;

  std::vector<Merge> slots_;  // open addressing, at most half full
  std::bitset<256 * 256> joints_;
};

// Byte-pair encoding of one word at a time, in O(n log n). It keeps its memory between words.
class WordMerger {
 public:
  explicit WordMerger(const Merges& merges) : merges_(merges) {}

  // Appends a starting symbol to the word. `offset` is only carried along.
  void add(Token token, size_t offset) { symbols_.push_back({token, static_cast<uint32_t>(offset)}); }
  // Merges, appends the word's tokens to `out`, and starts a new word.
  void finish(Encoding& out);

 private:
  static constexpr uint32_t none = UINT32_MAX;

  struct Symbol {
    Token token;
    uint32_t offset;
    uint32_t previous = none;
    uint32_t next = none;
    uint32_t rank = none;  // of the merge with the next symbol
    Token result = no_token;
  };

  void consider(uint32_t index);

  const Merges& merges_;
  std::vector<Symbol> symbols_;  // a linked list
  std::vector<uint64_t> queue_;  // a heap of (rank, index): the lowest rank first, and then the leftmost
};

}  // namespace benthic
