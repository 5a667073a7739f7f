#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/pieces.h"

namespace benthic {

struct Merge {
  Token result = no_token;
  uint32_t rank = 0;  // the lowest goes first
};

// Which neighbouring tokens join. A merge is filed under the token that it gives, which the joined bytes find. That
// needs no table of pairs, whose building would be most of the time that a tokenizer takes to load.
class Merges {
 public:
  // Keeps a reference to `pieces`.
  Merges(const Vocabulary& vocabulary, const Pieces& pieces, const AddedTokens& added);

  // The merge of the first `cut` bytes of `joined` with the rest. Its result is no_token if there is none, and is never
  // a reserved token.
  Merge find(std::string_view joined, size_t cut) const;

 private:
  static constexpr uint32_t none = UINT32_MAX;

  struct Listed {
    uint32_t cut = 0;
    uint32_t earlier = none;  // the rank of the previous merge that gives the same token
  };

  void read_list(const Vocabulary& vocabulary, const AddedTokens& added);

  const Pieces& pieces_;
  std::vector<uint32_t> ranks_;  // by token: of its last listed merge, or of its score
  std::vector<Listed> listed_;   // by rank; empty if scores decide, and then any cut will do
};

// Byte-pair encoding of one word at a time, in O(n log n). It keeps its memory between words.
class WordMerger {
 public:
  explicit WordMerger(const Merges& merges) : merges_(merges) {}

  // Appends a starting symbol to the word. `offset` is only carried along.
  void add(Token token, std::string_view piece, size_t offset);
  // Merges, appends the word's tokens to `out`, and starts a new word.
  void finish(Encoding& out);

 private:
  static constexpr uint32_t none = UINT32_MAX;

  struct Symbol {
    Token token;
    uint32_t offset;
    uint32_t begin;  // in bytes_
    uint32_t end;
    uint32_t previous = none;
    uint32_t next = none;
    uint32_t rank = none;  // of the merge with the next symbol
    Token result = no_token;
  };

  void consider(uint32_t index);

  const Merges& merges_;
  std::string bytes_;
  std::vector<Symbol> symbols_;  // a linked list
  std::vector<uint64_t> queue_;  // a heap of (rank, index): the lowest rank first, and then the leftmost
};

}  // namespace benthic
