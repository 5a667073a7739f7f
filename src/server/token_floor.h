#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <string_view>

#include "text/tokenizer.h"

namespace benthic {

// Proves from a text's bytes that it has too many tokens, in a small part of the time that tokenising takes. Any thread
// may use it.
//
// A byte is at least one nth of a token, where n is the length of the longest token that holds that byte.
class TokenFloor {
 public:
  explicit TokenFloor(Tokenizer tokenizer);

  // A number above `limit` that the text's tokens are sure to reach, or 0 if its bytes prove none.
  size_t beyond(size_t limit, std::string_view text) const;

 private:
  bool keeps_white_space() const;

  Tokenizer tokenizer_;
  std::array<double, 256> shares_{};  // of a token
  double unstable_share_ = 0;         // of a byte that normalisation may rewrite
  mutable std::once_flag probed_;
  mutable bool keeps_white_space_ = false;
};

}  // namespace benthic
