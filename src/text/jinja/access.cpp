// Python's ways into a value: its length, elements, attributes, items and slices.

#include <algorithm>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace benthic::jinja {
namespace {

using Flavour = Value::Flavour;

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
