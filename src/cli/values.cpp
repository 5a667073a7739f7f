#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/ascii.h"
#include "base/error.h"
#include "cli/command_line.h"

namespace benthic {
namespace {

template <class Number>
void parse_number(std::string_view text, Number& out, const char* expected) {
  const char* end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, out);
  if (problem == std::errc::result_out_of_range) fail(ErrorKind::invalid_argument, "the number is out of range");
  if (problem != std::errc() || stop != end || !std::isfinite(static_cast<double>(out))) {
    fail(ErrorKind::invalid_argument, "expected {}", expected);
  }
}

}  // namespace

void parse_value(std::string_view text, std::string& out) { out = text; }
void parse_value(std::string_view text, std::filesystem::path& out) { out = text; }
void parse_value(std::string_view text, int& out) { parse_number(text, out, "a whole number"); }
void parse_value(std::string_view text, int64_t& out) { parse_number(text, out, "a whole number"); }
void parse_value(std::string_view text, uint64_t& out) { parse_number(text, out, "a whole number, 0 or more"); }
void parse_value(std::string_view text, float& out) { parse_number(text, out, "a number"); }
void parse_value(std::string_view text, double& out) { parse_number(text, out, "a number"); }

uint64_t parse_size(std::string_view text) {
  constexpr const char* kExpected = "a size such as 512M or 4G";
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  double number = 0;
  parse_number(text.substr(0, digits), number, kExpected);

  std::string unit = upper_case(text.substr(digits));
  if (unit.empty()) unit = "M";
  const size_t power = std::string_view("BKMGT").find(unit[0]);
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || (power > 0 && (rest == "B" || rest == "IB")))) {
    fail(ErrorKind::invalid_argument, "expected {}", kExpected);
  }
  const double bytes = std::ldexp(number, 10 * static_cast<int>(power));
  if (bytes >= 0x1p63) fail(ErrorKind::invalid_argument, "the size is out of range");
  return static_cast<uint64_t>(bytes);
}

}  // namespace benthic
