#include "text/grammar/schema/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

namespace benthic::grammar {
namespace {

// The digits on each side of the point: enough for any 64-bit integer, or else for any double.
constexpr size_t usual_digits = 20;
constexpr size_t most_digits = 340;
// No number of the usual digits, with an exponent of two, lies beyond these.
constexpr long double tiny = 1e-120L;
constexpr long double huge = 1e120L;

struct Decimal {
  std::string whole;
  std::string fraction;  // with no zero at its end
};

// A whole number is exact. Any other has the fewest digits that read as the same double, as a schema would write it.
Decimal decimal(long double magnitude) {
  std::array<char, 2 * most_digits> digits{};
  char* const first = digits.data();
  char* const last = first + digits.size();
  const std::string text(
      first, magnitude == std::floor(magnitude)
                 ? std::to_chars(first, last, std::fabs(magnitude), std::chars_format::fixed, 0).ptr
                 : std::to_chars(first, last, static_cast<double>(magnitude), std::chars_format::fixed).ptr);
  const size_t point = text.find('.');
  return {text.substr(0, point), point == std::string::npos ? "" : text.substr(point + 1)};
}

// The nearest number on the inner side of a lower bound.
long double lowest(long double bound, bool excluded, bool integer) {
  if (integer && !excluded) return std::ceil(bound);
  if (integer && std::floor(bound) + 1 > bound) return std::floor(bound) + 1;
  return excluded ? std::nextafter(static_cast<double>(bound), std::numeric_limits<double>::infinity()) : bound;
}

// Unsigned numbers without an exponent, from `low` to `high`.
class Magnitudes {
 public:
  Magnitudes(long double low, long double high, uint64_t step, size_t max_digits)
      : low_(decimal(low)), step_(step), max_digits_(max_digits) {
    if (std::isfinite(high)) high_ = decimal(high);
  }

  Automaton automaton() const {
    return Automaton::explore(Progress{.to_high = high_ ? 0 : -1}, [&](const Progress& progress, const auto& add) {
      for (char first = '0', last = '0'; first <= '9'; first = ++last) {
        const std::optional<Progress> next = after(progress, first);
        while (last < '9' && after(progress, static_cast<char>(last + 1)) == next) ++last;
        if (next) add(CharacterSet(first, last), *next);
      }
      if (progress.digits == 0) return false;
      if (progress.in_fraction) return progress.to_low > 0 || progress.digits >= low_.fraction.size();
      const int to_low = progress.digits < low_.whole.size() ? -1 : progress.to_low;
      const int to_high = high_ && progress.digits < high_->whole.size() ? -1 : progress.to_high;
      if (to_low < 0 || to_high > 0) return false;
      if (step_ == 0) add(CharacterSet('.'), Progress{.in_fraction = true, .to_low = to_low, .to_high = to_high});
      return progress.remainder == 0 && (to_low > 0 || low_.fraction.empty());
    });
  }

 private:
  struct Progress {
    bool in_fraction = false;
    bool is_zero = false;  // no digit may follow a leading zero
    size_t digits = 0;     // of this part
    int to_low = 0;        // how the digits so far compare with those of each bound: -1, 0 or 1
    int to_high = 0;
    uint64_t remainder = 0;

    auto operator<=>(const Progress&) const = default;
  };

  static int compare(const Progress& progress, int so_far, char digit, const Decimal& bound) {
    const std::string& digits = progress.in_fraction ? bound.fraction : bound.whole;
    if (!progress.in_fraction && progress.digits >= digits.size()) return 1;
    const char other = progress.digits < digits.size() ? digits[progress.digits] : '0';
    return so_far != 0 ? so_far : std::clamp(digit - other, -1, 1);
  }

  std::optional<Progress> after(const Progress& progress, char digit) const {
    if (progress.is_zero || progress.digits == max_digits_) return std::nullopt;
    Progress next = progress;
    ++next.digits;
    next.to_low = compare(progress, progress.to_low, digit, low_);
    if (high_) next.to_high = compare(progress, progress.to_high, digit, *high_);
    if (progress.in_fraction) return next.to_low < 0 || next.to_high > 0 ? std::nullopt : std::optional(next);
    if (high_ && next.digits > high_->whole.size()) return std::nullopt;
    next.is_zero = progress.digits == 0 && digit == '0';
    if (step_ > 1) next.remainder = (progress.remainder * 10 + (digit - '0')) % step_;
    return next;
  }

  Decimal low_;
  std::optional<Decimal> high_;
  uint64_t step_;
  size_t max_digits_;
};

Node add_exponent(Expressions& expressions) {
  const auto one_of = [&](std::string_view ascii) { return expressions.add(OneCharacter{CharacterSet::of(ascii)}); };
  return expressions.sequence({one_of("eE"), expressions.optional(one_of("+-")), one_of("0123456789"),
                               expressions.optional(one_of("0123456789"))});
}

Node add_magnitudes(Expressions& expressions, long double low, long double high, uint64_t step) {
  if (low > high || std::isinf(low)) return expressions.nothing();
  Automaton automaton = Magnitudes(low, high, step, usual_digits).automaton();
  if (automaton.empty()) automaton = Magnitudes(low, high, step, most_digits).automaton();
  const Node digits = expressions.add(Text{Language(std::move(automaton))});
  if (step != 0 || low > tiny || high < huge) return digits;
  return expressions.sequence({digits, expressions.optional(add_exponent(expressions))});
}

}  // namespace

NumberRange NumberRange::operator&(const NumberRange& other) const {
  NumberRange both{std::max(min, other.min), std::min(max, other.max)};
  both.excludes_min = (excludes_min && min == both.min) || (other.excludes_min && other.min == both.min);
  both.excludes_max = (excludes_max && max == both.max) || (other.excludes_max && other.max == both.max);
  return both;
}

Node add_number(Expressions& expressions, const NumberRange& range, uint64_t step) {
  const long double min = lowest(range.min, range.excludes_min, step != 0);
  const long double max = -lowest(-range.max, range.excludes_max, step != 0);
  const Node positive = add_magnitudes(expressions, std::max(min, 0.0L), max, step);
  if (min >= 0) return positive;
  const Node negative = add_magnitudes(expressions, std::max(-max, 0.0L), -min, step);
  return expressions.choice({positive, expressions.sequence({expressions.literal("-"), negative})});
}

}  // namespace benthic::grammar
