#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/automaton.h"
#include "text/grammar/schema/numbers.h"

namespace benthic::grammar {

using Json = nlohmann::ordered_json;

// A set of JSON's types.
using Types = uint8_t;

namespace type {
constexpr Types null = 1;
constexpr Types boolean = 2;
constexpr Types integer = 4;
constexpr Types fraction = 8;  // a number that is not an integer
constexpr Types string = 16;
constexpr Types array = 32;
constexpr Types object = 64;
constexpr Types number = integer | fraction;
constexpr Types any = 127;
}  // namespace type

// Of a length or a count.
struct Bounds {
  uint32_t min = 0;
  uint32_t max = unbounded;

  bool empty() const { return min > max; }
  bool contains(size_t count) const { return count >= min && count <= max; }
  Bounds operator&(const Bounds& other) const { return {std::max(min, other.min), std::min(max, other.max)}; }
  auto operator<=>(const Bounds&) const = default;
};

// The keywords of one schema, in the terms of draft 2020-12. Its Document owns all that it points to.
struct Schema {
  struct Unenforced {
    std::string keyword;
    Types types = type::any;  // that it applies to
    std::string reason;
  };

  struct PatternProperty {
    const Language* names = nullptr;
    const Schema* schema = nullptr;
  };

  const Json* source = nullptr;
  Types types = type::any;
  bool nullable = false;                           // null is valid, whatever the other keywords say
  std::optional<std::vector<const Json*>> values;  // from enum and const
  std::set<std::string> value_keys;                // their comparison_key()

  NumberRange range;
  uint64_t multiple_of = 0;  // 0 for none

  Bounds length;
  const Language* pattern = nullptr;
  const Language* format = nullptr;

  Bounds item_count;
  std::vector<const Schema*> prefix_items;
  const Schema* items = nullptr;

  Bounds property_count;
  bool has_properties = false;  // the keyword is there, though it may list none
  std::vector<std::string_view> names;
  std::map<std::string_view, const Schema*> properties;
  std::vector<PatternProperty> pattern_properties;
  const Schema* additional_properties = nullptr;
  const Schema* property_names = nullptr;
  std::vector<std::string_view> required;

  std::vector<const Schema*> all_of;  // $ref too
  std::vector<const Schema*> any_of;
  std::vector<const Schema*> one_of;
  const Schema* negation = nullptr;

  std::vector<Unenforced> unenforced;
  size_t bulk = 0;  // roughly the bytes of its values, names and lists
};

// Schemas that all apply to one value. With none, any value is valid.
using Conjunction = std::vector<const Schema*>;

}  // namespace benthic::grammar
