#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

// Small tools for reading text that arrives in pieces.
namespace benthic {

constexpr std::string_view kBlanks = " \t\r\n";

inline bool is_blank(std::string_view text) { return text.find_first_not_of(kBlanks) == std::string_view::npos; }

inline size_t count_leading(std::string_view text, std::string_view characters) {
  return std::min(text.find_first_not_of(characters), text.size());
}

std::string_view trimmed(std::string_view text);

// The length of the longest end of `text` that more text could make into `marker`.
size_t unfinished_marker(std::string_view text, std::string_view marker);

// As it stands between the quotes of a JSON string.
std::string json_escaped(const std::string& text);

// Follows the strings and brackets of JSON, without checking the rest.
class JsonScanner {
 public:
  void push(char byte);
  int depth() const { return depth_; }
  bool in_string() const { return in_string_; }

 private:
  int depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace benthic
