#include "cli/piped_lines.h"

#include <iostream>
#include <iterator>

#include "text/text_file.h"

namespace benthic {

std::optional<std::string> PipedLines::next() {
  constexpr std::string_view kName = "the standard input";
  std::string line;
  if (!std::getline(decoded_ ? *decoded_ : std::cin, line)) return std::nullopt;
  if (decoded_) return line;
  if (is_wide_text(line)) {
    if (!std::cin.eof()) line += '\n';
    decoded_.emplace(decode_text_file(line.append(std::istreambuf_iterator<char>(std::cin), {}), kName));
    return next();
  }
  if (line.ends_with('\r')) line.pop_back();
  return decode_text_file(line, kName);
}

}  // namespace benthic
