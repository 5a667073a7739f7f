#include "text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "text/jinja/budget.h"

namespace benthic::jinja {
namespace {

constexpr size_t npos = std::string_view::npos;

utf8proc_category_t category_of(char32_t code) { return utf8proc_category(static_cast<utf8proc_int32_t>(code)); }

size_t previous_offset(std::string_view text, size_t offset) {
  return offset - last_character(text.substr(0, offset)).length;
}

bool ends_line(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

void add_part(std::vector<MarkedText>& parts, const MarkedText& text, size_t begin, size_t end) {
  Budget::spend_bytes(sizeof(MarkedText));
  parts.push_back(text.slice(begin, end));
}

size_t skip_while(std::string_view text, size_t offset, bool spaces) {
  while (offset < text.size()) {
    const Character character = character_at(text, offset);
    if (is_space(character.code_point) != spaces) break;
    offset += character.length;
  }
  return offset;
}

MarkedText reversed(const MarkedText& text) {
  Budget::spend_steps(text.size() / 4);
  MarkedText result;
  for (size_t end = text.size(); end > 0;) {
    const size_t begin = previous_offset(text.bytes(), end);
    result.append(text, begin, end);
    end = begin;
  }
  return result;
}

}  // namespace

std::string encode_character(char32_t code) {
  if (!utf8proc_codepoint_valid(static_cast<utf8proc_int32_t>(code))) code = 0xFFFD;
  utf8proc_uint8_t bytes[4];
  const utf8proc_ssize_t size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes);
  return {bytes, bytes + size};
}

size_t count_characters(std::string_view text) {
  Budget::spend_bytes(text.size());
  size_t count = 0;
  for (size_t offset = 0; offset < text.size(); offset += character_at(text, offset).length) ++count;
  return count;
}

std::vector<size_t> character_offsets(std::string_view text) {
  Budget::spend_bytes(text.size() * sizeof(size_t));
  std::vector<size_t> offsets;
  for (size_t offset = 0; offset < text.size(); offset += character_at(text, offset).length) offsets.push_back(offset);
  offsets.push_back(text.size());
  return offsets;
}

bool is_space(char32_t code) {
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ');
  return ends_line(code) || category_of(code) == UTF8PROC_CATEGORY_ZS;
}

bool is_printable(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

bool is_letter(char32_t code) {
  return category_of(code) >= UTF8PROC_CATEGORY_LU && category_of(code) <= UTF8PROC_CATEGORY_LO;
}

bool is_digit(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_ND; }

bool is_upper(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_LU; }

bool is_lower(char32_t code) { return category_of(code) == UTF8PROC_CATEGORY_LL; }

size_t find_bytes(std::string_view text, std::string_view needle, size_t from) {
  if (from > text.size()) return npos;
  if (needle.empty()) return from;
  const void* match = memmem(text.data() + from, text.size() - from, needle.data(), needle.size());
  const size_t offset = match == nullptr ? npos : static_cast<const char*>(match) - text.data();
  Budget::spend_bytes(std::min(offset, text.size()) - from + needle.size());
  return offset;
}

size_t find_last_bytes(std::string_view text, std::string_view needle) {
  Budget::spend_bytes(text.size());
  const size_t offset =
      find_bytes(std::string(text.rbegin(), text.rend()), std::string(needle.rbegin(), needle.rend()));
  return offset == npos ? npos : text.size() - offset - needle.size();
}

MarkedText translate(const MarkedText& text, const std::function<std::optional<std::string>(char32_t)>& rewrite) {
  MarkedText result;
  size_t copied = 0;
  for (size_t offset = 0; offset < text.size();) {
    const Character character = character_at(text.bytes(), offset);
    if (const std::optional<std::string> replacement = rewrite(character.code_point)) {
      Budget::spend_steps();
      result.append(text, copied, offset);
      result.append(*replacement, text.is_marked(offset));
      copied = offset + character.length;
    }
    offset += character.length;
  }
  result.append(text, copied, text.size());
  return result;
}

std::string_view strip(std::string_view text, Sides sides, std::optional<std::string_view> characters) {
  const auto is_stripped = [&](size_t offset) {
    Budget::spend_bytes(1);
    const Character character = character_at(text, offset);
    return characters ? find_bytes(*characters, text.substr(offset, character.length)) != npos
                      : is_space(character.code_point);
  };
  while (sides != Sides::right && !text.empty() && is_stripped(0)) text.remove_prefix(character_at(text, 0).length);
  while (sides != Sides::left && !text.empty() && is_stripped(previous_offset(text, text.size()))) {
    text = text.substr(0, previous_offset(text, text.size()));
  }
  return text;
}

MarkedText strip(const MarkedText& text, Sides sides, std::optional<std::string_view> characters) {
  const std::string_view kept = strip(text.bytes(), sides, characters);
  const size_t begin = kept.data() - text.bytes().data();
  return text.slice(begin, begin + kept.size());
}

std::vector<MarkedText> split(const MarkedText& text, std::optional<std::string_view> separator, int64_t limit) {
  std::vector<MarkedText> parts;
  if (!separator) {
    Budget::spend_bytes(text.size());
    for (size_t begin = skip_while(text.bytes(), 0, true); begin < text.size();) {
      const size_t end = std::ssize(parts) == limit ? text.size() : skip_while(text.bytes(), begin, false);
      add_part(parts, text, begin, end);
      begin = skip_while(text.bytes(), end, true);
    }
    return parts;
  }
  if (separator->empty()) fail(ErrorKind::invalid_argument, "cannot split at an empty separator");
  size_t begin = 0;
  while (std::ssize(parts) != limit) {
    const size_t end = find_bytes(text.bytes(), *separator, begin);
    if (end == npos) break;
    add_part(parts, text, begin, end);
    begin = end + separator->size();
  }
  add_part(parts, text, begin, text.size());
  return parts;
}

std::vector<MarkedText> split_from_right(const MarkedText& text, std::optional<std::string_view> separator,
                                         int64_t limit) {
  const MarkedText backwards = reversed(MarkedText(separator.value_or("")));
  if (separator) separator = backwards.bytes();
  std::vector<MarkedText> parts = split(reversed(text), separator, limit);
  std::reverse(parts.begin(), parts.end());
  for (MarkedText& part : parts) part = reversed(part);
  return parts;
}

std::vector<MarkedText> split_lines(const MarkedText& text, bool keep_ends) {
  std::vector<MarkedText> lines;
  size_t begin = 0;
  for (size_t offset = 0; offset < text.size();) {
    const Character character = character_at(text.bytes(), offset);
    const size_t next = offset + (text.bytes().compare(offset, 2, "\r\n") == 0 ? 2 : character.length);
    if (ends_line(character.code_point)) {
      add_part(lines, text, begin, keep_ends ? next : offset);
      begin = next;
    }
    offset = next;
  }
  if (begin < text.size()) add_part(lines, text, begin, text.size());
  return lines;
}

MarkedText replace(const MarkedText& text, std::string_view old, const MarkedText& replacement, int64_t limit) {
  MarkedText result;
  size_t copied = 0;
  size_t match = find_bytes(text.bytes(), old);
  for (int64_t count = 0; match != npos && count != limit; ++count) {
    Budget::spend_steps();
    result.append(text, copied, match);
    result.append(replacement);
    copied = match + old.size();
    if (copied == text.size()) break;
    // An empty pattern matches before each character, and at the end.
    match = old.empty() ? match + character_at(text.bytes(), match).length : find_bytes(text.bytes(), old, copied);
  }
  result.append(text, copied, text.size());
  return result;
}

MarkedText repeat(const MarkedText& text, int64_t times) {
  uint64_t bytes = 0;
  Budget::check_length(__builtin_mul_overflow(text.size(), std::max<int64_t>(times, 0), &bytes) ? UINT64_MAX : bytes);
  if (bytes > 0) Budget::spend_steps(times / 4);
  MarkedText result;
  for (int64_t count = 0; count < times && !text.empty(); ++count) result.append(text);
  return result;
}

MarkedText change_case(const MarkedText& text, LetterCase letter_case) {
  bool wants_upper = letter_case != LetterCase::lower;
  return translate(text, [&](char32_t code) {
    const auto number = static_cast<utf8proc_int32_t>(code);
    const bool expands = wants_upper && code == U'ß';
    std::string changed = encode_character(wants_upper ? utf8proc_toupper(number) : utf8proc_tolower(number));
    if (expands) changed = letter_case == LetterCase::upper || letter_case == LetterCase::title_filter ? "SS" : "Ss";
    if (letter_case == LetterCase::capitalized) wants_upper = false;
    if (letter_case == LetterCase::title) wants_upper = !is_upper(code) && !is_lower(code);
    if (letter_case == LetterCase::title_filter) {
      wants_upper = is_space(code) || std::u32string_view(U"-({[<").find(code) != npos;
    }
    return std::optional(changed);
  });
}

MarkedText escape_html(const MarkedText& text) {
  return translate(text, [](char32_t code) -> std::optional<std::string> {
    if (code == '&') return "&amp;";
    if (code == '<') return "&lt;";
    if (code == '>') return "&gt;";
    if (code == '"') return "&#34;";
    if (code == '\'') return "&#39;";
    return std::nullopt;
  });
}

}  // namespace benthic::jinja
