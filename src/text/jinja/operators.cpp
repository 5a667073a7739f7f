#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>
#include <compare>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/builtins.h"
#include "text/jinja/format.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace benthic::jinja {
namespace {

using Flavour = Value::Flavour;

[[noreturn]] void fail_on_operands(const char* verb, const Value& left, const Value& right) {
  fail(ErrorKind::invalid_argument, "cannot {} {} and {}", verb, left.type_name(), right.type_name());
}

void check_overflow(bool overflowed) {
  if (overflowed) fail(ErrorKind::invalid_argument, "an integer needs more than 64 bits");
}

int64_t integer_arithmetic(Operator operation, int64_t left, int64_t right) {
  int64_t result = 1;
  if (operation == Operator::add) {
    check_overflow(__builtin_add_overflow(left, right, &result));
  } else if (operation == Operator::subtract) {
    check_overflow(__builtin_sub_overflow(left, right, &result));
  } else if (operation == Operator::multiply) {
    check_overflow(__builtin_mul_overflow(left, right, &result));
  } else if (operation == Operator::power) {
    Budget::spend_steps(right);
    for (int64_t count = 0; count < right; ++count) check_overflow(__builtin_mul_overflow(result, left, &result));
  } else {
    // Python rounds quotients down, so a remainder has the sign of the divisor.
    check_overflow(left == INT64_MIN && right == -1);
    const bool rounded_up = left % right != 0 && (left < 0) != (right < 0);
    result = operation == Operator::remainder ? left % right + (rounded_up ? right : 0) : left / right - rounded_up;
  }
  return result;
}

double real_arithmetic(Operator operation, double left, double right) {
  if (operation == Operator::add) return left + right;
  if (operation == Operator::subtract) return left - right;
  if (operation == Operator::multiply) return left * right;
  if (operation == Operator::divide) return left / right;
  if (operation == Operator::power) return std::pow(left, right);
  double remainder = std::fmod(left, right);
  if (remainder != 0 && (remainder < 0) != (right < 0)) remainder += right;
  if (operation == Operator::floor_divide) return std::round((left - remainder) / right);
  return std::copysign(remainder, right);
}

Value arithmetic(Operator operation, const char* verb, const Value& left, const Value& right) {
  if (!left.is_number() || !right.is_number()) fail_on_operands(verb, left, right);
  const bool divides =
      operation == Operator::divide || operation == Operator::floor_divide || operation == Operator::remainder;
  if (divides && right.real() == 0) fail(ErrorKind::invalid_argument, "division by zero");
  const bool fractional = operation == Operator::divide || (operation == Operator::power && right.real() < 0);
  if (left.is_integral() && right.is_integral() && !fractional) {
    return integer_arithmetic(operation, left.integer(), right.integer());
  }
  return real_arithmetic(operation, left.real(), right.real());
}

Value concatenate(const Value& left, const Value& right, Flavour flavour = Flavour::plain) {
  MarkedText result = to_text(left);
  append_text(result, right);
  return {std::move(result), flavour};
}

Value add(const Value& left, const Value& right) {
  if (left.is_string() && right.is_string()) {
    if (left.flavour() == right.flavour()) return concatenate(left, right, left.flavour());
    if (left.flavour() == Flavour::markup) return concatenate(left, escape_html(right.text()), Flavour::markup);
    return concatenate(escape_html(left.text()), right, Flavour::markup);
  }
  if (left.is_list() && right.is_list() && left.flavour() == right.flavour()) {
    List result = left.list();
    result.insert(result.end(), right.list().begin(), right.list().end());
    return {std::move(result), left.flavour()};
  }
  return arithmetic(Operator::add, "add", left, right);
}

Value multiply(const Value& left, const Value& right) {
  if (left.is_integral() && (right.is_string() || right.is_list())) return multiply(right, left);
  if (left.is_string() && right.is_integral()) return repeat(left.text(), right.integer());
  if (left.is_list() && right.is_integral()) {
    List result;
    for (int64_t count = 0; count < right.integer() && !left.list().empty(); ++count) {
      Budget::spend_bytes(left.list().size() * sizeof(Value));
      result.insert(result.end(), left.list().begin(), left.list().end());
    }
    return {std::move(result), left.flavour()};
  }
  return arithmetic(Operator::multiply, "multiply", left, right);
}

std::partial_ordering compare(const Value& left, const Value& right) {
  const Nesting nesting;
  if (left.is_integral() && right.is_integral()) return left.integer() <=> right.integer();
  if (left.is_number() && right.is_number()) return left.real() <=> right.real();
  if (left.is_string() && right.is_string()) {
    Budget::spend_bytes(std::min(left.text().size(), right.text().size()));
    return left.string() <=> right.string();
  }
  if (!left.is_list() || !right.is_list()) fail_on_operands("compare", left, right);
  const List& first = left.list();
  const List& second = right.list();
  const auto [in_first, in_second] = std::mismatch(first.begin(), first.end(), second.begin(), second.end());
  if (in_first == first.end() || in_second == second.end()) return first.size() <=> second.size();
  return compare(*in_first, *in_second);
}

// The indexes that a slice takes from a sequence of that size.
}  // namespace

Value apply(Operator operation, const Value& left, const Value& right) {
  switch (operation) {
    case Operator::add:
      return add(left, right);
    case Operator::subtract:
      return arithmetic(operation, "subtract", left, right);
    case Operator::multiply:
      return multiply(left, right);
    case Operator::remainder:
      if (left.is_string()) return format_with_percent(left.text(), right);
      [[fallthrough]];
    case Operator::divide:
    case Operator::floor_divide:
      return arithmetic(operation, "divide", left, right);
    case Operator::power:
      return arithmetic(operation, "take the power of", left, right);
    case Operator::concatenate:
      return concatenate(left, right);
    case Operator::equal:
      return left == right;
    case Operator::not_equal:
      return left != right;
    case Operator::less:
      return std::is_lt(compare(left, right));
    case Operator::less_equal:
      return std::is_lteq(compare(left, right));
    case Operator::greater:
      return std::is_gt(compare(left, right));
    case Operator::greater_equal:
      return std::is_gteq(compare(left, right));
    case Operator::in:
      return contains(right, left);
    case Operator::not_in:
      return !contains(right, left);
  }
  return {};
}

bool is_less(const Value& left, const Value& right) { return std::is_lt(compare(left, right)); }

bool contains(const Value& container, const Value& element) {
  if (container.is_undefined()) return false;
  if (container.is_string()) return find_bytes(container.string(), element.string()) != std::string::npos;
  if (container.is_dictionary()) return container.map().find(element) != nullptr;
  if (!container.is_list()) fail(ErrorKind::invalid_argument, "cannot search in {}", container.type_name());
  return std::find(container.list().begin(), container.list().end(), element) != container.list().end();
}

}  // namespace benthic::jinja
