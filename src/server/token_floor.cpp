#include "server/token_floor.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

namespace benthic {
namespace {

// NFC leaves more than a quarter of any text's bytes.
constexpr double kMostShrinkage = 4;
constexpr uint8_t kFirstBeyondAscii = 0x80;

}  // namespace

TokenFloor::TokenFloor(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {
  std::array<size_t, 256> longest{};
  for (Token token = 0; token < std::ssize(tokenizer_); ++token) {
    const std::string_view piece = tokenizer_.piece(token);
    for (const uint8_t byte : piece) longest[byte] = std::max(longest[byte], piece.size());
  }
  for (size_t byte = 0; byte < shares_.size(); ++byte) {
    // The tokenizer leaves out a byte that has no token.
    const bool is_kept = longest[byte] > 0 && tokenizer_.find(std::string(1, static_cast<char>(byte)));
    shares_[byte] = is_kept ? 1 / static_cast<double>(longest[byte]) : 0;
  }
  unstable_share_ = 1 / (kMostShrinkage * static_cast<double>(std::max<size_t>(std::ranges::max(longest), 1)));
}

size_t TokenFloor::beyond(size_t limit, std::string_view text) const {
  double visible = 0;
  double maybe_blank = 0;
  for (size_t index = 0; index < text.size(); ++index) {
    const auto byte = static_cast<uint8_t>(text[index]);
    // An ASCII letter may join an accent that follows it.
    const auto next = static_cast<uint8_t>(text[std::min(index + 1, text.size() - 1)]);
    if (byte >= kFirstBeyondAscii || next >= kFirstBeyondAscii) {
      maybe_blank += std::min(shares_[byte], unstable_share_);
    } else {
      (byte <= ' ' ? maybe_blank : visible) += shares_[byte];
    }
  }
  if (const auto least = static_cast<size_t>(visible); least > limit) return least;
  const auto least = static_cast<size_t>(visible + maybe_blank);
  return least > limit && keeps_white_space() ? least : 0;
}

// Some vocabularies have tokens that swallow all the white space beside them.
bool TokenFloor::keeps_white_space() const {
  std::call_once(probed_, [this] {
    std::string every_piece = "\n";
    for (Token token = 0; token < std::ssize(tokenizer_); ++token) every_piece.append(tokenizer_.piece(token)) += '\n';
    const std::string restored = tokenizer_.decode(tokenizer_.encode(every_piece));
    keeps_white_space_ = std::ranges::count(restored, '\n') == std::ranges::count(every_piece, '\n');
  });
  return keeps_white_space_;
}

}  // namespace benthic
