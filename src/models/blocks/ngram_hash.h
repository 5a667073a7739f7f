#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/numbers.h"
#include "formats/metadata.h"

namespace benthic {

// Finds a token's rows in the n-gram table. It keeps nothing about any sequence, so forks, rewinds and restores cannot
// leave it stale.
class NgramHash {
 public:
  // From the keys under "ple.", among those under the architecture's name.
  explicit NgramHash(const Metadata& settings);

  // The most tokens that one head hashes.
  int order() const { return static_cast<int>(multipliers_.size()); }
  // The heads of pairs come first, then those of triples, and so on.
  int heads() const { return static_cast<int>(sizes_.size()); }
  // The table needs at least this many rows.
  int64_t table_rows() const { return table_rows_; }

  // Writes each head's row for tokens[index], reading only the order() tokens that end there.
  void find_rows(std::span<const Token> tokens, int index, std::span<int64_t> rows) const;

 private:
  std::vector<int64_t> multipliers_;  // of the token itself, of the one before it, and so on
  std::vector<int64_t> sizes_;        // of each head's part of the table
  std::vector<int64_t> offsets_;
  int heads_per_order_;
  Token reset_;  // no n-gram reaches back past this token
  int64_t table_rows_ = 0;
};

}  // namespace benthic
