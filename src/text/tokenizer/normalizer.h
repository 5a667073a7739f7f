#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace benthic {

struct Normalization {
  bool nfc = false;
  bool space_signs = false;  // U+2581 counts as a space
  bool space_prefix = false;
};

// Text as the merges see it, which remembers where each byte came from.
class NormalizedText {
 public:
  // `original` must be valid UTF-8.
  NormalizedText(std::string_view original, Normalization steps);

  std::string_view text() const { return text_; }
  size_t original_offset(size_t offset) const;

 private:
  struct Rewrite {
    ByteRange original;
    ByteRange normalized;
  };

  // Copies what comes before `range` and is not yet copied, then `replacement` in place of the range.
  void rewrite(std::string_view original, ByteRange range, std::string_view replacement);

  std::string text_;
  std::vector<Rewrite> rewrites_;
};

}  // namespace benthic
