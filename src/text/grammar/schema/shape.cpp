#include "text/grammar/schema/shape.h"

#include <set>
#include <utility>

namespace benthic::grammar {
namespace {

void add_once(Conjunction& schemas, const Schema* schema) {
  if (schema != nullptr && std::ranges::count(schemas, schema) == 0) schemas.push_back(schema);
}

std::vector<std::string_view> gather(const Conjunction& parts,
                                     std::initializer_list<std::vector<std::string_view> Schema::*> lists) {
  std::vector<std::string_view> names;
  std::set<std::string_view> seen;
  for (const auto list : lists) {
    for (const Schema* part : parts) {
      for (const std::string_view name : part->*list) {
        if (seen.insert(name).second) names.push_back(name);
      }
    }
  }
  return names;
}

}  // namespace

size_t Shape::cost() const {
  constexpr size_t bytes_per_step = 64;
  size_t bytes = 0;
  size_t passes = 1;  // a name is matched against each pattern
  for (const Schema* part : parts) {
    bytes += part->bulk;
    passes += part->pattern_properties.size();
  }
  return bytes * passes / bytes_per_step + parts.size() / 8;
}

const std::vector<const Json*>* Shape::values() const {
  for (const Schema* part : parts) {
    if (part->values) return &*part->values;
  }
  return nullptr;
}

NumberRange Shape::range() const {
  NumberRange range;
  for (const Schema* part : parts) range = range & part->range;
  return range;
}

Bounds Shape::bounds(Bounds Schema::* which) const {
  Bounds bounds;
  for (const Schema* part : parts) bounds = bounds & part->*which;
  return bounds;
}

size_t Shape::prefix_length() const {
  size_t length = 0;
  for (const Schema* part : parts) length = std::max(length, part->prefix_items.size());
  return length;
}

Conjunction Shape::item(size_t index) const {
  Conjunction schemas;
  for (const Schema* part : parts)
    add_once(schemas, index < part->prefix_items.size() ? part->prefix_items[index] : part->items);
  return schemas;
}

std::vector<std::string_view> Shape::names() const { return gather(parts, {&Schema::names, &Schema::required}); }

std::vector<std::string_view> Shape::required() const { return gather(parts, {&Schema::required}); }

Conjunction Shape::property(std::string_view name) const {
  Conjunction schemas;
  for (const Schema* part : parts) {
    const auto listed = part->properties.find(name);
    bool is_additional = listed == part->properties.end();
    if (!is_additional) add_once(schemas, listed->second);
    for (const auto& [names, schema] : part->pattern_properties) {
      if (!names->matches(name)) continue;
      add_once(schemas, schema);
      is_additional = false;
    }
    if (is_additional) add_once(schemas, part->additional_properties);
  }
  return schemas;
}

Conjunction Shape::property_names() const {
  Conjunction schemas;
  for (const Schema* part : parts) add_once(schemas, part->property_names);
  return schemas;
}

bool Shape::speaks_of_other_names() const {
  const auto speaks = [](const Schema* part) {
    return part->additional_properties != nullptr || !part->pattern_properties.empty();
  };
  return std::ranges::any_of(parts, speaks) || bounds(&Schema::property_count).min > names().size();
}

bool Shape::invites_other_names() const {
  return speaks_of_other_names() || std::ranges::all_of(parts, [](const Schema* part) { return part->names.empty(); });
}

const std::vector<Shape>& Shapes::of(const Conjunction& schemas) {
  if (const auto found = known_.find(schemas); found != known_.end()) return found->second;
  std::vector<Shape> shapes(1);
  for (const Schema* schema : schemas) shapes = combine(shapes, expand(*schema));
  return known_.emplace(schemas, std::move(shapes)).first->second;
}

std::vector<Shape> Shapes::expand(const Schema& schema) {
  // A schema that comes back to itself for the same value adds nothing by that way.
  if (std::ranges::count(open_, &schema) > 0) return {};
  document_.check_depth(schema, static_cast<int>(open_.size()));
  open_.push_back(&schema);
  std::vector<Shape> shapes(1);
  for (const Schema* base : schema.all_of) shapes = combine(shapes, expand(*base));
  Shape own{.types = schema.types, .parts = {&schema}};
  if (schema.negation != nullptr) own.exclusions.push_back({&schema});
  shapes = combine(shapes, {own});
  for (const auto* branches : {&schema.any_of, &schema.one_of}) {
    if (branches->empty()) continue;
    std::vector<Shape> choices;
    for (const Schema* branch : *branches) {
      for (Shape& choice : expand(*branch)) {
        if (branches == &schema.one_of) choice.exclusions.push_back({&schema, branch});
        choices.push_back(std::move(choice));
      }
    }
    shapes = combine(shapes, choices);
  }
  if (schema.nullable) shapes.push_back({.types = type::null});
  open_.pop_back();
  return shapes;
}

std::vector<Shape> Shapes::combine(const std::vector<Shape>& left, const std::vector<Shape>& right) {
  std::vector<Shape> shapes;
  document_.spend(1 + left.size() * right.size());
  for (const Shape& first : left) {
    for (const Shape& second : right) {
      if ((first.types & second.types) == 0) continue;
      Shape& both = shapes.emplace_back(first);
      both.types &= second.types;
      for (const Schema* part : second.parts) add_once(both.parts, part);
      both.exclusions.insert(both.exclusions.end(), second.exclusions.begin(), second.exclusions.end());
      document_.spend(both.parts.size() + both.exclusions.size());
    }
  }
  return shapes;
}

}  // namespace benthic::grammar
