#include "chat/scanning.h"

#include "text/jinja/print.h"

namespace benthic {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(count_leading(text, kBlanks));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

size_t unfinished_marker(std::string_view text, std::string_view marker) {
  size_t length = std::min(text.size(), marker.empty() ? 0 : marker.size() - 1);
  while (length > 0 && !text.ends_with(marker.substr(0, length))) --length;
  return length;
}

std::string json_escaped(const std::string& text) {
  const std::string quoted = jinja::to_json(text).bytes();
  return quoted.substr(1, quoted.size() - 2);
}

void JsonScanner::push(char byte) {
  if (in_string_) {
    in_string_ = escaped_ || byte != '"';
    escaped_ = !escaped_ && byte == '\\';
    return;
  }
  in_string_ = byte == '"';
  if (byte == '{' || byte == '[') ++depth_;
  if (byte == '}' || byte == ']') --depth_;
}

}  // namespace benthic
