#include "text/grammar/schema/values.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include "text/utf8.h"

namespace benthic::grammar {
namespace {

constexpr size_t bytes_per_step = 64;
constexpr size_t entries_per_step = 16;

class Validator {
 public:
  explicit Validator(Document& document) : document_(document) {}

  bool satisfies_all(const Json& value, const Conjunction& schemas) {
    return std::ranges::all_of(schemas, [&](const Schema* schema) { return satisfies(value, *schema); });
  }

  bool satisfies_own_keywords(const Json& value, const Conjunction& schemas) {
    document_.spend(schemas.size());
    return std::ranges::all_of(schemas, [&](const Schema* schema) { return satisfies_own_keywords(value, *schema); });
  }

 private:
  // A schema that comes back to itself for the same value proves nothing by that way.
  bool satisfies(const Json& value, const Schema& schema) {
    document_.spend(1);
    document_.check_depth(schema, static_cast<int>(open_.size()));
    if (schema.nullable && value.is_null()) return true;
    if (std::ranges::count(open_, std::pair(&value, &schema)) > 0) return false;
    open_.emplace_back(&value, &schema);
    const bool valid = satisfies_own_keywords(value, schema) && satisfies_combinations(value, schema);
    open_.pop_back();
    return valid;
  }

  bool satisfies_combinations(const Json& value, const Schema& schema) {
    const auto holds = [&](const Schema* other) { return satisfies(value, *other); };
    return satisfies_all(value, schema.all_of) &&
           (schema.any_of.empty() || std::ranges::any_of(schema.any_of, holds)) &&
           (schema.one_of.empty() || std::ranges::count_if(schema.one_of, holds) == 1) &&
           (schema.negation == nullptr || !holds(schema.negation));
  }

  bool satisfies_own_keywords(const Json& value, const Schema& schema) {
    if ((type_of(value) & schema.types) == 0) return false;
    if (schema.values) {
      const std::string key = comparison_key(value);
      document_.spend(key.size() / bytes_per_step);
      if (!schema.value_keys.contains(key)) return false;
    }
    if (value.is_number()) {
      const long double number = number_of(value);
      return schema.range.contains(number) && (schema.multiple_of == 0 || std::fmod(number, schema.multiple_of) == 0);
    }
    if (value.is_string()) {
      const auto& text = value.get_ref<const std::string&>();
      if (schema.length == Bounds() && schema.pattern == nullptr) return true;
      document_.spend(text.size() / bytes_per_step);
      const size_t length = count_utf8(text);
      return schema.length.contains(length) && (schema.pattern == nullptr || schema.pattern->matches(text));
    }
    if (value.is_array()) return satisfies_as_array(value, schema);
    return !value.is_object() || satisfies_as_object(value, schema);
  }

  bool satisfies_as_array(const Json& array, const Schema& schema) {
    const Shape shape{.parts = {&schema}};
    document_.spend(array.size() / entries_per_step);
    for (size_t index = 0; index < array.size(); ++index) {
      if (!satisfies_all(array[index], shape.item(index))) return false;
    }
    return schema.item_count.contains(array.size());
  }

  bool satisfies_as_object(const Json& object, const Schema& schema) {
    const Shape shape{.parts = {&schema}};
    document_.spend(object.size() * schema.required.size() / (entries_per_step * entries_per_step));
    for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
      document_.spend((1 + name.size() / bytes_per_step) * (1 + schema.pattern_properties.size()));
      if (!satisfies_all(value, shape.property(name)) || !satisfies_all(Json(name), shape.property_names()))
        return false;
    }
    return schema.property_count.contains(object.size()) &&
           std::ranges::all_of(schema.required, [&](std::string_view name) { return object.contains(name); });
  }

  Document& document_;
  std::vector<std::pair<const Json*, const Schema*>> open_;
};

}  // namespace

Types type_of(const Json& value) {
  if (value.is_number()) return number_of(value) == std::floor(number_of(value)) ? type::integer : type::fraction;
  if (value.is_string()) return type::string;
  if (value.is_structured()) return value.is_array() ? type::array : type::object;
  return value.is_boolean() ? type::boolean : type::null;
}

long double number_of(const Json& number) { return number.get<long double>(); }

std::string comparison_key(const Json& value) {
  if (type_of(value) == type::integer)
    return fmt::format("{:.0f}", number_of(value) + 0.0L);  // the sum makes -0 into 0
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> entries;
  for (const auto& entry : value.items()) entries.push_back(Json(entry.key()).dump() + comparison_key(entry.value()));
  std::ranges::sort(entries);
  std::string key = value.is_array() ? "[" : "{";
  for (const std::string& entry : entries) key += entry + ",";
  return key + ";";
}

bool is_valid(Document& document, const Json& value, const Shape& shape) {
  return (type_of(value) & shape.types) != 0 && Validator(document).satisfies_all(value, shape.parts);
}

bool is_valid_name(Document& document, std::string_view name, const Conjunction& schemas) {
  return schemas.empty() || Validator(document).satisfies_all(Json(name), schemas);
}

bool fits(Document& document, const Json& value, const Shape& shape) {
  return (type_of(value) & shape.types) != 0 && Validator(document).satisfies_own_keywords(value, shape.parts);
}

}  // namespace benthic::grammar
