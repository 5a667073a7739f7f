#include "library/option_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "formats/value.h"
#include "text/utf8.h"

namespace benthic {
namespace {

[[noreturn]] void refuse(std::string_view name, std::string_view text, std::string_view expected) {
  fail(ErrorKind::invalid_argument, "the option {} is '{}'; it must be {}", name, excerpt(text), expected);
}

// from_chars ignores the host's locale.
template <class Number>
void parse_number(std::string_view name, std::string_view text, Number& out, const char* expected) {
  const char* end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, out);
  if (problem == std::errc::result_out_of_range) refuse(name, text, "nearer to 0");
  if (problem != std::errc() || stop != end) refuse(name, text, expected);
}

}  // namespace

void parse_option(std::string_view name, std::string_view text, std::string& out) {
  if (const size_t valid = valid_utf8_prefix(text); valid < text.size()) {
    fail(ErrorKind::invalid_argument, "the option {} is not UTF-8 at byte {}", name, valid);
  }
  out = text;
}

void parse_option(std::string_view name, std::string_view text, bool& out) {
  if (text != "true" && text != "false") refuse(name, text, "true or false");
  out = text == "true";
}

void parse_option(std::string_view name, std::string_view text, int& out) {
  parse_number(name, text, out, "a whole number");
}

void parse_option(std::string_view name, std::string_view text, int64_t& out) {
  parse_number(name, text, out, "a whole number");
}

void parse_option(std::string_view name, std::string_view text, uint64_t& out) {
  parse_number(name, text, out, "a whole number, 0 or more");
}

void parse_option(std::string_view name, std::string_view text, float& out) {
  parse_number(name, text, out, "a number");
}

void parse_option(std::string_view name, std::string_view text, double& out) {
  parse_number(name, text, out, "a number");
}

void OptionReader::add(const benthic_option* options) {
  for (; options != nullptr && options->name != nullptr; ++options) {
    if (options->value == nullptr) fail(ErrorKind::invalid_argument, "the option {} is NULL", excerpt(options->name));
    given_.emplace_back(options->name, options->value);
  }
}

std::vector<std::string> OptionReader::all(const char* name) {
  known_.emplace_back(name);
  std::vector<std::string> texts;
  for (const auto& [given, text] : given_) {
    if (given == name) texts.push_back(text);
  }
  return texts;
}

void OptionReader::finish() const {
  for (const auto& [name, text] : given_) {
    if (std::ranges::find(known_, name) != known_.end()) continue;
    if (known_.empty()) fail(ErrorKind::invalid_argument, "'{}' is not an option here; there are none", excerpt(name));
    fail(ErrorKind::invalid_argument, "'{}' is not an option here; those are {}", excerpt(name),
         fmt::join(known_, ", "));
  }
}

int OptionReader::checked_range(const char* name, int value, int least, int most) {
  if (value < least || value > most) refuse(name, std::to_string(value), fmt::format("from {} to {}", least, most));
  return value;
}

int OptionReader::index_of(const char* name, std::string_view text, std::initializer_list<std::string_view> words) {
  const auto* found = std::ranges::find(words, text);
  if (found == words.end()) refuse(name, text, fmt::format("one of {}", fmt::join(words, ", ")));
  return static_cast<int>(found - words.begin());
}

}  // namespace benthic
