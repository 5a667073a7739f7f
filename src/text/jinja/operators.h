#pragma once

#include <string_view>

#include "text/jinja/value.h"

// Python's operators, with Jinja's treatment of undefined values.
namespace benthic::jinja {

enum class Operator {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  power,
  concatenate,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  in,
  not_in,
};

Value apply(Operator operation, const Value& left, const Value& right);
bool is_less(const Value& left, const Value& right);
bool contains(const Value& container, const Value& element);
size_t length_of(const Value& value);
// What a loop visits: elements, keys or characters.
List elements_of(const Value& value);
// A dictionary's (key, value) tuples.
List items_of(const Map& map);

// `object.name` prefers a method and `object[key]` an entry. Both are undefined if there is neither.
Value get_attribute(const Value& object, const Value& name);
Value get_item(const Value& object, const Value& key);
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step);

}  // namespace benthic::jinja
