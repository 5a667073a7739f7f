#include "server/http/text.h"

namespace benthic {

std::string_view trim_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r";
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

std::string printable(std::string_view text, size_t most_bytes) {
  std::string shown(text.substr(0, most_bytes));
  for (char& byte : shown) {
    if (byte <= ' ' || byte > '~') byte = '?';
  }
  return shown;
}

}  // namespace benthic
