#include "server/http/text.h"

#include <charconv>

namespace benthic {

std::string_view trim_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t index = 0; index < text.size(); ++index) {
    auto byte = static_cast<unsigned char>(text[index]);
    if (byte == '%' && index + 2 < text.size()) {
      const char* digits = text.data() + index + 1;
      unsigned char escaped = 0;
      if (std::from_chars(digits, digits + 2, escaped, 16).ptr == digits + 2) {
        byte = escaped;
        index += 2;
      }
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::string printable(std::string_view text, size_t most_bytes) {
  std::string shown(text.substr(0, most_bytes));
  for (char& byte : shown) {
    if (byte <= ' ' || byte > '~') byte = '?';
  }
  return shown;
}

}  // namespace benthic
