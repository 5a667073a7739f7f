#include "text/grammar/schema/exclusions.h"

#include <nlohmann/json.hpp>

#include "text/grammar/schema/values.h"

namespace benthic::grammar {
namespace {

// How far into properties and items a proof looks for a difference.
constexpr int max_proof_depth = 3;

constexpr Types kinds[] = {type::null, type::boolean, type::number, type::string, type::array, type::object};

std::set<std::string_view> set_of(const std::vector<std::string_view>& names) { return {names.begin(), names.end()}; }

// Proves that nothing written for `ours` has the shape `theirs`. A false answer only means that there is no proof.
class Prover {
 public:
  Prover(Document& document, Shapes& shapes) : document_(document), shapes_(shapes) {}

  bool differ(const Shape& ours, const Shape& theirs, Types kind, int depth) {
    document_.spend(1);
    const Types common = ours.types & theirs.types & kind;
    if (common == 0) return true;
    document_.spend(ours.cost() + theirs.cost());
    if (const auto* values = ours.values() != nullptr ? ours.values() : theirs.values()) {
      return std::ranges::none_of(*values, [&](const Json* value) {
        return (type_of(*value) & common) != 0 && fits(document_, *value, theirs) && fits(document_, *value, ours);
      });
    }
    if (kind == type::number) return (ours.range() & theirs.range()).empty();
    if (kind == type::string) return strings_differ(ours, theirs);
    if (kind == type::array) return arrays_differ(ours, theirs, depth);
    return kind == type::object && objects_differ(ours, theirs, depth);
  }

 private:
  bool differ(const Conjunction& ours, const Conjunction& theirs, int depth) {
    if (depth > max_proof_depth) return false;
    for (const Shape& our : shapes_.of(ours)) {
      for (const Shape& their : shapes_.of(theirs)) {
        if (!std::ranges::all_of(kinds, [&](Types kind) { return differ(our, their, kind, depth); })) return false;
      }
    }
    return true;
  }

  bool strings_differ(const Shape& ours, const Shape& theirs) {
    const Bounds length = ours.bounds(&Schema::length) & theirs.bounds(&Schema::length);
    Language common = Language().with_length(length.min, length.max);
    for (const Shape* shape : {&ours, &theirs}) {
      for (const Schema* part : shape->parts) {
        for (const Language* language : {part->pattern, part->format}) {
          if (language != nullptr && !document_.attempt([&] { return common = common & *language; })) return false;
        }
      }
    }
    return common.empty();
  }

  bool arrays_differ(const Shape& ours, const Shape& theirs, int depth) {
    const Bounds count = ours.bounds(&Schema::item_count) & theirs.bounds(&Schema::item_count);
    const size_t distinct_items = std::max(ours.prefix_length(), theirs.prefix_length()) + 1;
    for (size_t index = 0; index < std::min<size_t>(count.min, distinct_items); ++index) {
      if (differ(ours.item(index), theirs.item(index), depth + 1)) return true;
    }
    return count.empty();
  }

  bool objects_differ(const Shape& ours, const Shape& theirs, int depth) {
    const auto values_differ = [&](std::string_view name) {
      return differ(ours.property(name), theirs.property(name), depth + 1);
    };
    if (std::ranges::any_of(ours.required(), values_differ) || std::ranges::any_of(theirs.required(), values_differ))
      return true;
    if ((ours.bounds(&Schema::property_count) & theirs.bounds(&Schema::property_count)).empty()) return true;
    const std::set<std::string_view> names = set_of(ours.names());
    const std::set<std::string_view> excluded = set_of(ours.excluded_names);
    const bool is_closed = !ours.invites_other_names();
    return std::ranges::any_of(theirs.required(), [&](std::string_view name) {
      return excluded.contains(name) || (is_closed && !names.contains(name));
    });
  }

  Document& document_;
  Shapes& shapes_;
};

// Whether a schema says nothing about values of this kind, but for `enum`, `const` and `required`.
bool is_silent(const Schema& schema, Types kind) {
  if (std::ranges::any_of(schema.unenforced, [&](const auto& keyword) { return (keyword.types & kind) != 0; }))
    return false;
  if (kind == type::number) return schema.range == NumberRange() && schema.multiple_of == 0;
  if (kind == type::string) return schema.length == Bounds() && schema.pattern == nullptr && schema.format == nullptr;
  if (kind == type::array)
    return schema.item_count == Bounds() && schema.prefix_items.empty() && schema.items == nullptr;
  return kind != type::object ||
         (schema.property_count == Bounds() && schema.names.empty() && schema.pattern_properties.empty() &&
          schema.additional_properties == nullptr && schema.property_names == nullptr);
}

// Takes from `ours` exactly the values of this kind that have the shape `theirs`, if that is simple.
bool subtract(Document& document, Shape& ours, const Shape& theirs, Types kind) {
  if (const auto* values = theirs.values()) {
    if (kind != type::string && kind != type::null) return false;
    for (const Json* value : *values) {
      if (type_of(*value) != kind || !is_valid(document, *value, theirs)) continue;
      if (kind == type::null) ours.types &= ~kind;
      if (kind == type::string) ours.excluded_strings.push_back(value->get<std::string>());
    }
    return true;
  }
  if (!theirs.exclusions.empty() || (ours.types & kind & ~theirs.types) != 0) return false;
  if (!std::ranges::all_of(theirs.parts, [&](const Schema* part) { return is_silent(*part, kind); })) return false;
  std::vector<std::string_view> avoidable;
  if (kind == type::object) {
    const std::set<std::string_view> required = set_of(ours.required());
    avoidable = theirs.required();
    std::erase_if(avoidable, [&](std::string_view name) { return required.contains(name); });
  }
  if (avoidable.empty()) ours.types &= ~kind;
  if (avoidable.size() == 1) ours.excluded_names.push_back(avoidable[0]);
  return avoidable.size() <= 1;
}

}  // namespace

void enforce_exclusions(Document& document, Shapes& shapes, Shape& shape) {
  Prover prover(document, shapes);
  std::vector<std::pair<Shape::Exclusion, Types>> failures;
  for (const Shape::Exclusion& exclusion : shape.exclusions) {
    const Schema& owner = *exclusion.owner;
    for (const Schema* rival : exclusion.branch != nullptr ? owner.one_of : Conjunction{owner.negation}) {
      if (rival == exclusion.branch) continue;
      for (const Shape& theirs : shapes.of({rival})) {
        for (const Types kind : kinds) {
          if ((shape.types & theirs.types & kind) == 0 || prover.differ(shape, theirs, kind, 0)) continue;
          if (!subtract(document, shape, theirs, kind)) failures.emplace_back(exclusion, kind);
        }
      }
    }
  }
  for (const auto& [exclusion, kind] : failures) {
    if ((shape.types & kind) == 0) continue;
    if (exclusion.branch == nullptr) {
      document.relax(*exclusion.owner, "not", "only types, strings and one required property can be ruled out");
    } else {
      document.relax(*exclusion.owner, "oneOf",
                     "its branches may overlap; use anyOf, or give each a constant property");
    }
  }
}

}  // namespace benthic::grammar
