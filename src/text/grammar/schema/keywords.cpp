#include "text/grammar/schema/keywords.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/error.h"
#include "text/grammar/scanner.h"
#include "text/grammar/schema/formats.h"
#include "text/grammar/schema/values.h"

namespace benthic::grammar {
namespace {

constexpr long double max_multiple = 1e9L;

constexpr std::pair<std::string_view, Types> type_names[] = {
    {"null", type::null},     {"boolean", type::boolean}, {"integer", type::integer}, {"number", type::number},
    {"string", type::string}, {"array", type::array},     {"object", type::object},
};

constexpr std::pair<std::string_view, Types> unsupported_keywords[] = {
    {"if", type::any},
    {"$dynamicRef", type::any},
    {"$recursiveRef", type::any},
    {"contains", type::array},
    {"unevaluatedItems", type::array},
    {"dependencies", type::object},
    {"dependentRequired", type::object},
    {"dependentSchemas", type::object},
    {"unevaluatedProperties", type::object},
};

class Reader {
 public:
  Reader(Document& document, Schema& schema) : document_(document), schema_(schema), source_(*schema.source) {}

  void read() {
    read_types();
    read_values();
    read_numbers();
    read_strings();
    read_arrays();
    read_objects();
    read_combinations();
    for (const auto& [keyword, types] : unsupported_keywords) {
      if (find(keyword) != nullptr) give_up(keyword, types, "the keyword is not supported");
    }
    measure();
  }

 private:
  using Test = bool (*)(const Json&);

  static bool is_number(const Json& value) { return value.is_number(); }
  static bool is_string(const Json& value) { return value.is_string(); }
  static bool is_array(const Json& value) { return value.is_array(); }
  static bool is_object(const Json& value) { return value.is_object(); }
  static bool is_count(const Json& value) { return type_of(value) == type::integer && number_of(value) >= 0; }
  static bool is_names(const Json& value) {
    return value.is_array() && std::all_of(value.begin(), value.end(), is_string);
  }
  static bool is_schemas(const Json& value) { return value.is_array() && !value.empty(); }

  void give_up(std::string_view keyword, Types types, std::string reason) {
    schema_.unenforced.push_back({std::string(keyword), types, std::move(reason)});
  }

  // Serializers often write null for a keyword that is not set.
  const Json* find(std::string_view keyword) const {
    const auto found = source_.find(keyword);
    return found == source_.end() || (found->is_null() && keyword != "const") ? nullptr : &*found;
  }

  const Json* find(std::string_view keyword, Types types, Test test, std::string_view expected) {
    const Json* value = find(keyword);
    if (value == nullptr || test(*value)) return value;
    give_up(keyword, types, fmt::format("it must be {}", expected));
    return nullptr;
  }

  bool is_true(std::string_view keyword) const { return find(keyword) != nullptr && *find(keyword) == true; }

  const Schema* subschema(std::string_view keyword, Types types) {
    const Json* value = find(keyword, types, is_schema, "a schema");
    return value == nullptr ? nullptr : document_.schema_of(*value);
  }

  // An entry that is not a schema allows anything.
  const Schema* entry(std::string_view keyword, Types types, const Json& value) {
    if (!is_schema(value)) give_up(keyword, types, fmt::format("it must hold schemas, not {}", value.type_name()));
    return document_.schema_of(value);
  }

  std::vector<const Schema*> subschemas(std::string_view keyword, Types types, Test test) {
    std::vector<const Schema*> found;
    if (const Json* list = find(keyword, types, test, "a list of schemas")) {
      for (const Json& value : *list) found.push_back(entry(keyword, types, value));
    }
    return found;
  }

  Bounds bounds(std::string_view min, std::string_view max, Types types) {
    const auto count = [&](std::string_view keyword, uint32_t otherwise) {
      const Json* value = find(keyword, types, is_count, "a whole number that is not negative");
      return value == nullptr ? otherwise
                              : static_cast<uint32_t>(std::min<long double>(number_of(*value), Scanner::largest_count));
    };
    const Bounds found{count(min, 0), count(max, unbounded)};
    return {found.min, found.max == Scanner::largest_count ? unbounded : found.max};
  }

  const Language* pattern(std::string_view keyword, Types types, const std::string& source) {
    try {
      return document_.pattern(source);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
      give_up(keyword, types, error.what());
      return nullptr;
    }
  }

  void measure() {
    constexpr size_t entry_bytes = 8;
    schema_.bulk = entry_bytes * (schema_.prefix_items.size() + schema_.unenforced.size());
    for (const std::string& key : schema_.value_keys) schema_.bulk += entry_bytes + key.size();
    for (const auto* names : {&schema_.names, &schema_.required}) {
      for (const std::string_view name : *names) schema_.bulk += entry_bytes + name.size();
    }
  }

  void read_types() {
    schema_.nullable = is_true("nullable");
    const Json* names = find("type");
    if (names == nullptr) return;
    Types types = 0;
    for (const Json& name : names->is_array() ? *names : Json::array({*names})) {
      const auto known = std::ranges::find_if(type_names, [&](const auto& entry) { return name == entry.first; });
      if (known == std::end(type_names))
        return give_up("type", type::any, name.dump(-1, ' ', true).substr(0, 40) + " is not a type");
      types |= known->second;
    }
    schema_.types = types;
  }

  void read_values() {
    const Json* list = find("enum", type::any, is_array, "a list");
    const Json* constant = find("const");
    if (list == nullptr && constant == nullptr) return;
    schema_.values.emplace();
    const std::string constant_key = constant != nullptr ? comparison_key(*constant) : "";
    const auto add = [&](const Json& value) {
      std::string key = comparison_key(value);
      if (constant != nullptr && key != constant_key) return;
      if (schema_.value_keys.insert(std::move(key)).second) schema_.values->push_back(&value);
    };
    if (list == nullptr) return add(*constant);
    std::for_each(list->begin(), list->end(), add);
  }

  void read_numbers() {
    const auto number = [&](std::string_view keyword) -> std::optional<long double> {
      // In draft 4, exclusiveMinimum and exclusiveMaximum are flags.
      if (keyword.starts_with("exclusive") && find(keyword) != nullptr && find(keyword)->is_boolean())
        return std::nullopt;
      const Json* value = find(keyword, type::number, is_number, "a number");
      return value == nullptr ? std::nullopt : std::optional(number_of(*value));
    };
    const auto narrow = [&](const NumberRange& range) { schema_.range = schema_.range & range; };
    if (const auto min = number("minimum")) narrow({.min = *min, .excludes_min = is_true("exclusiveMinimum")});
    if (const auto max = number("maximum")) narrow({.max = *max, .excludes_max = is_true("exclusiveMaximum")});
    if (const auto min = number("exclusiveMinimum")) narrow({.min = *min, .excludes_min = true});
    if (const auto max = number("exclusiveMaximum")) narrow({.max = *max, .excludes_max = true});
    if (const auto step = number("multipleOf")) {
      if (*step >= 1 && *step <= max_multiple && *step == std::floor(*step)) {
        schema_.multiple_of = static_cast<uint64_t>(*step);
      } else {
        give_up("multipleOf", type::number, "only small whole numbers are supported");
      }
    }
  }

  void read_strings() {
    schema_.length = bounds("minLength", "maxLength", type::string);
    if (const Json* source = find("pattern", type::string, is_string, "a string")) {
      schema_.pattern = pattern("pattern", type::string, source->get_ref<const std::string&>());
    }
    if (const Json* name = find("format", type::string, is_string, "a string")) {
      schema_.format = format_language(name->get_ref<const std::string&>());
      if (schema_.format == nullptr) give_up("format", type::string, "the format is not supported");
    }
  }

  void read_arrays() {
    schema_.item_count = bounds("minItems", "maxItems", type::array);
    // Before draft 2020-12, a list in `items` is the prefix.
    const bool is_old_tuple = find("items") != nullptr && find("items")->is_array();
    schema_.prefix_items = subschemas(is_old_tuple ? "items" : "prefixItems", type::array, is_array);
    schema_.items = subschema(is_old_tuple ? "additionalItems" : "items", type::array);
    if (is_true("uniqueItems") && schema_.item_count.max > 1)
      give_up("uniqueItems", type::array, "the keyword is not supported");
  }

  void read_objects() {
    schema_.property_count = bounds("minProperties", "maxProperties", type::object);
    schema_.additional_properties = subschema("additionalProperties", type::object);
    schema_.property_names = subschema("propertyNames", type::object);
    if (const Json* properties = find("properties", type::object, is_object, "an object")) {
      schema_.has_properties = true;
      for (const auto& [name, value] : properties->get_ref<const Json::object_t&>()) {
        schema_.names.emplace_back(name);
        schema_.properties.emplace(name, entry("properties", type::object, value));
      }
    }
    if (const Json* patterns = find("patternProperties", type::object, is_object, "an object")) {
      for (const auto& [source, value] : patterns->get_ref<const Json::object_t&>()) {
        const Language* names = pattern("patternProperties", type::object, source);
        if (names != nullptr)
          schema_.pattern_properties.push_back({names, entry("patternProperties", type::object, value)});
        // Nobody can tell any longer which properties are additional.
        if (names == nullptr) schema_.additional_properties = document_.schema_of(anything());
      }
    }
    if (const Json* required = find("required", type::object, is_names, "a list of names")) {
      for (const Json& name : *required) schema_.required.emplace_back(name.get_ref<const std::string&>());
    }
  }

  static const Json& anything() {
    static const Json schema = true;
    return schema;
  }

  void read_combinations() {
    schema_.all_of = subschemas("allOf", type::any, is_array);
    schema_.any_of = subschemas("anyOf", type::any, is_schemas);
    schema_.one_of = subschemas("oneOf", type::any, is_schemas);
    schema_.negation = subschema("not", type::any);
    if (const Json* reference = find("$ref", type::any, is_string, "a string")) {
      const Schema* target = document_.resolve(schema_, reference->get_ref<const std::string&>());
      if (target == nullptr) return give_up("$ref", type::any, "it leads out of the schema, and nothing is fetched");
      schema_.all_of.insert(schema_.all_of.begin(), target);
    }
  }

  Document& document_;
  Schema& schema_;
  const Json& source_;
};

}  // namespace

bool is_schema(const Json& value) { return value.is_object() || value.is_boolean(); }

void read_keywords(Document& document, Schema& schema) {
  if (*schema.source == false) schema.types = 0;
  if (schema.source->is_object()) Reader(document, schema).read();
}

}  // namespace benthic::grammar
