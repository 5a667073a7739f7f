#include "text/grammar/scanner.h"

#include <algorithm>
#include <charconv>

#include "text/utf8.h"

namespace benthic::grammar {

bool Scanner::take(std::string_view text) {
  if (!rest().starts_with(text)) return false;
  position_ += text.size();
  return true;
}

std::string_view Scanner::take_while(std::string_view bytes) {
  const size_t start = position_;
  position_ = std::min(source_.find_first_not_of(bytes, start), source_.size());
  return since(start);
}

std::optional<char32_t> Scanner::take_character() {
  if (at_end()) return std::nullopt;
  const Character character = first_character(rest());
  position_ += character.length;
  return character.code_point;
}

std::optional<uint32_t> Scanner::take_count() {
  const std::string_view digits = take_while("0123456789");
  if (digits.empty()) return std::nullopt;
  uint32_t count = largest_count;
  std::from_chars(digits.data(), digits.data() + digits.size(), count);
  return std::min(count, largest_count);
}

std::optional<char32_t> Scanner::take_hex(size_t digits) {
  const std::string_view text = rest().substr(0, digits);
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  if (error != std::errc() || static_cast<size_t>(end - text.data()) != digits) return std::nullopt;
  position_ += digits;
  return value;
}

}  // namespace benthic::grammar
