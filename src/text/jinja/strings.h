#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/marked_text.h"
#include "text/utf8.h"

// Python's string operations, on UTF-8. Each result keeps the marks of the bytes that it was made from.
namespace benthic::jinja {

inline Character character_at(std::string_view text, size_t offset) { return first_character(text.substr(offset)); }
std::string encode_character(char32_t code);
size_t count_characters(std::string_view text);
// Where each character starts, and then the size of the text.
std::vector<size_t> character_offsets(std::string_view text);

bool is_space(char32_t code);
bool is_printable(char32_t code);
bool is_letter(char32_t code);
bool is_digit(char32_t code);
bool is_upper(char32_t code);
bool is_lower(char32_t code);

// In linear time, whatever the input. npos if there is no match.
size_t find_bytes(std::string_view text, std::string_view needle, size_t from = 0);
size_t find_last_bytes(std::string_view text, std::string_view needle);

// Replaces each character for which `rewrite` returns something.
MarkedText translate(const MarkedText& text, const std::function<std::optional<std::string>(char32_t)>& rewrite);

enum class Sides { left, right, both };
// Strips white space unless `characters` are given.
std::string_view strip(std::string_view text, Sides sides, std::optional<std::string_view> characters = {});
MarkedText strip(const MarkedText& text, Sides sides, std::optional<std::string_view> characters = {});

// Splits at runs of white space unless a separator is given. A negative limit means none.
std::vector<MarkedText> split(const MarkedText& text, std::optional<std::string_view> separator, int64_t limit);
std::vector<MarkedText> split_from_right(const MarkedText& text, std::optional<std::string_view> separator,
                                         int64_t limit);
std::vector<MarkedText> split_lines(const MarkedText& text, bool keep_ends);
MarkedText replace(const MarkedText& text, std::string_view old, const MarkedText& replacement, int64_t limit);
MarkedText repeat(const MarkedText& text, int64_t times);

enum class LetterCase {
  upper,
  lower,
  capitalized,
  title,        // str.title: a word is a run of letters
  title_filter  // Jinja's filter: a word follows white space, a hyphen or an opening bracket
};
MarkedText change_case(const MarkedText& text, LetterCase letter_case);

MarkedText escape_html(const MarkedText& text);

}  // namespace benthic::jinja
