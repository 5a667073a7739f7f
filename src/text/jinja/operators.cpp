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
std::vector<size_t> slice_indexes(int64_t size, const Value& start, const Value& stop, int64_t step) {
  const int64_t lowest = step < 0 ? -1 : 0;
  const int64_t highest = lowest + size;
  const auto bound = [&](const Value& given, int64_t fallback) {
    if (given.is_none()) return fallback;
    return std::clamp(given.integer() < 0 ? given.integer() + size : given.integer(), lowest, highest);
  };
  const int64_t end = bound(stop, step < 0 ? lowest : highest);
  const int64_t stride = std::clamp(step, -size - 1, size + 1);
  std::vector<size_t> indexes;
  for (int64_t index = bound(start, step < 0 ? highest : lowest); step < 0 ? index > end : index < end;
       index += stride) {
    indexes.push_back(index);
  }
  return indexes;
}

Value element_at(const Value& sequence, int64_t index) {
  const int64_t size = static_cast<int64_t>(length_of(sequence));
  if (index < 0) index += size;
  if (index < 0 || index >= size) return {};
  if (sequence.is_list()) return sequence.list()[index];
  const std::vector<size_t> offsets = character_offsets(sequence.string());
  return sequence.text().slice(offsets[index], offsets[index + 1]);
}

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

size_t length_of(const Value& value) {
  if (value.is_undefined()) return 0;
  if (value.is_string()) return count_characters(value.string());
  if (value.is_dictionary()) return value.map().size();
  if (!value.is_list()) fail(ErrorKind::invalid_argument, "{} has no length", value.type_name());
  return value.list().size();
}

List elements_of(const Value& value) {
  List elements;
  if (value.is_list()) {
    elements = value.list();
  } else if (value.is_dictionary()) {
    for (const auto& entry : value.map()) elements.push_back(entry.first);
  } else if (value.is_string()) {
    const std::vector<size_t> offsets = character_offsets(value.string());
    for (size_t end = 1; end < offsets.size(); ++end) {
      elements.emplace_back(value.text().slice(offsets[end - 1], offsets[end]));
    }
  } else if (!value.is_undefined()) {
    fail(ErrorKind::invalid_argument, "cannot loop over {}", value.type_name());
  }
  Budget::spend_steps(elements.size());
  Budget::spend_bytes(elements.size() * sizeof(Value));
  return elements;
}

List items_of(const Map& map) {
  List items;
  for (const auto& [key, value] : map) items.emplace_back(List{key, value}, Flavour::tuple);
  return items;
}

Value get_attribute(const Value& object, const Value& name) {
  if (object.is_undefined())
    fail(ErrorKind::invalid_argument, "an undefined value has no attribute '{}'", name.string());
  if (const Method method = find_method(object, name.string())) {
    return Value::function([method, object](const Arguments& arguments) { return method(object, arguments); }, object);
  }
  if (object.type() == Value::Type::function && object.flavour() == Flavour::object) return object.call({{name}});
  const Value* entry = object.type() == Value::Type::map ? object.map().find(name) : nullptr;
  return entry != nullptr ? *entry : Value();
}

Value get_item(const Value& object, const Value& key) {
  if (object.is_undefined()) fail(ErrorKind::invalid_argument, "an undefined value has no items");
  if ((object.is_list() || object.is_string()) && key.is_integral()) return element_at(object, key.integer());
  if (const Value* entry = object.is_dictionary() ? object.map().find(key) : nullptr) return *entry;
  return key.is_string() ? get_attribute(object, key) : Value();
}

Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!object.is_list() && !object.is_string())
    fail(ErrorKind::invalid_argument, "cannot slice {}", object.type_name());
  const int64_t stride = step.is_none() ? 1 : step.integer();
  if (stride == 0) fail(ErrorKind::invalid_argument, "the step of a slice is zero");
  if (object.is_list()) {
    List part;
    for (const size_t index : slice_indexes(std::ssize(object.list()), start, stop, stride)) {
      part.push_back(object.list()[index]);
    }
    return {std::move(part), object.flavour()};
  }
  const std::vector<size_t> offsets = character_offsets(object.string());
  MarkedText part;
  for (const size_t index : slice_indexes(std::ssize(offsets) - 1, start, stop, stride)) {
    part.append(object.text(), offsets[index], offsets[index + 1]);
  }
  return {std::move(part), object.flavour()};
}

}  // namespace benthic::jinja
