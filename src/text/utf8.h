#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace benthic {

// The length of the longest prefix that is whole, valid UTF-8.
size_t valid_utf8_prefix(std::string_view bytes);

inline bool is_valid_utf8(std::string_view bytes) { return valid_utf8_prefix(bytes) == bytes.size(); }

// Puts U+FFFD in place of each invalid sequence, as Python's errors="replace" does.
std::string repair_utf8(std::string_view bytes);

struct Character {
  char32_t code_point = 0;
  size_t length = 0;  // in bytes
};

// `text` must not be empty. A byte that belongs to no valid character gives U+FFFD and a length of 1.
Character first_character(std::string_view text);
Character last_character(std::string_view text);

// The bytes that start a character. A text may be cut anywhere, and its parts still add up.
size_t count_utf8(std::string_view bytes);

void append_utf8(std::string& text, char32_t code_point);

// Turns a stream of bytes, cut anywhere, into pieces of valid UTF-8 that add up to repair_utf8() of the whole.
class Utf8Stream {
 public:
  // Holds back an unfinished character.
  std::string push(std::string_view bytes);
  // U+FFFD if the stream ended inside a character.
  std::string finish();

 private:
  std::string held_;
};

}  // namespace benthic
