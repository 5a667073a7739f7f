#pragma once

#include <compare>
#include <cstdint>
#include <limits>

#include "text/grammar/expressions.h"

namespace benthic::grammar {

// The bounds are wide enough for any double and any 64-bit integer.
struct NumberRange {
  long double min = -std::numeric_limits<long double>::infinity();
  long double max = std::numeric_limits<long double>::infinity();
  bool excludes_min = false;
  bool excludes_max = false;

  bool empty() const { return min > max || (min == max && (excludes_min || excludes_max)); }
  bool contains(long double number) const { return !(*this & NumberRange{number, number}).empty(); }
  NumberRange operator&(const NumberRange& other) const;
  auto operator<=>(const NumberRange&) const = default;
};

// JSON numbers in the range, which stay in it when they are read as doubles. With a `step`, only integers that are its
// multiples; too large a step throws an `unsupported` Error.
Node add_number(Expressions& expressions, const NumberRange& range, uint64_t step);

}  // namespace benthic::grammar
