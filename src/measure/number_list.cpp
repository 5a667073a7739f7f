#include "measure/number_list.h"

#include <charconv>
#include <cstdint>

#include "base/error.h"

namespace benthic {
namespace {

constexpr size_t kLongestList = 4096;

[[noreturn]] void fail_as_malformed(std::string_view item) {
  fail(ErrorKind::invalid_argument, "'{}' is not a whole number, or a range such as 1-8, 0-4096+512 or 1-16*2", item);
}

// Takes a number off the front of `rest`.
int take_number(std::string_view& rest, std::string_view item) {
  int number = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  if (error != std::errc()) fail_as_malformed(item);
  rest.remove_prefix(end - rest.data());
  return number;
}

bool take_sign(std::string_view& rest, char sign) {
  if (!rest.starts_with(sign)) return false;
  rest.remove_prefix(1);
  return true;
}

void append_item(std::string_view item, int lowest, int highest, std::vector<int>& numbers) {
  std::string_view rest = item;
  const int first = take_number(rest, item);
  int last = first;
  int step = 1;
  bool multiplies = false;
  if (take_sign(rest, '-')) {
    last = take_number(rest, item);
    multiplies = take_sign(rest, '*');
    if (multiplies || take_sign(rest, '+')) step = take_number(rest, item);
  }
  if (!rest.empty()) fail_as_malformed(item);
  if (last < first) fail(ErrorKind::invalid_argument, "the range {} ends before it starts", item);
  if (first < lowest || last > highest) {
    fail(ErrorKind::invalid_argument, "{} is not between {} and {}", item, lowest, highest);
  }

  for (int64_t number = first; number <= last;) {
    if (numbers.size() == kLongestList) {
      fail(ErrorKind::invalid_argument, "{} gives more than {} values; add a step, such as +512", item, kLongestList);
    }
    numbers.push_back(static_cast<int>(number));
    const int64_t next = multiplies ? number * step : number + step;
    if (next <= number) fail(ErrorKind::invalid_argument, "the range {} never advances", item);
    number = next;
  }
}

}  // namespace

std::vector<int> parse_number_list(std::string_view text, int lowest, int highest) {
  std::vector<int> numbers;
  for (const std::string_view item : split_at_commas(text)) append_item(item, lowest, highest, numbers);
  return numbers;
}

std::vector<std::string_view> split_at_commas(std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t comma = text.find(','); comma != std::string_view::npos; comma = text.find(',')) {
    parts.push_back(text.substr(0, comma));
    text.remove_prefix(comma + 1);
  }
  parts.push_back(text);
  return parts;
}

}  // namespace benthic
