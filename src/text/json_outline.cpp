#include "text/json_outline.h"

#include <algorithm>
#include <vector>

namespace benthic {
namespace {

// Far beyond any limit on depth. A text of nothing but brackets would otherwise take eight times its size.
constexpr size_t kDeepestMeasured = 1 << 16;

}  // namespace

JsonOutline::JsonOutline(std::string_view text) {
  std::vector<size_t> keys;  // of each value that is open
  bool has_just_opened = false;
  for (size_t at = 0; at < text.size() && depth < kDeepestMeasured; ++at) {
    const char byte = text[at];
    if (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t') continue;
    const bool closes = byte == '}' || byte == ']';
    keys_and_values += byte == ',' || byte == ':' || (has_just_opened && !closes) ? 1 : 0;
    has_just_opened = byte == '{' || byte == '[';
    if (byte == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
    } else if (has_just_opened) {
      keys.push_back(0);
      depth = std::max(depth, keys.size());
    } else if (closes && !keys.empty()) {
      keys.pop_back();
    } else if (byte == ':' && !keys.empty()) {
      most_keys = std::max(most_keys, ++keys.back());
    }
  }
}

std::string_view json_error_cause(std::string_view message) {
  const size_t dash = message.find(" - ");
  if (dash == std::string_view::npos) return "a number is out of range";
  message.remove_prefix(dash + 3);
  return message.substr(0, message.find("; last read"));
}

}  // namespace benthic
