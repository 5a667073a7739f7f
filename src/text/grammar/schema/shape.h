#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/schema/document.h"

namespace benthic::grammar {

// One way to satisfy a schema, with a branch chosen for each anyOf and oneOf: the value obeys each part's own keywords.
struct Shape {
  // The value must not satisfy the owner's `not`, or if a branch is given, the other branches of its oneOf.
  struct Exclusion {
    const Schema* owner = nullptr;
    const Schema* branch = nullptr;
  };

  Types types = type::any;
  Conjunction parts;
  std::vector<Exclusion> exclusions;
  // What enforce_exclusions() makes of them.
  std::vector<std::string> excluded_strings;
  std::vector<std::string_view> excluded_names;

  // The steps that a pass over the parts' values, names and lists counts as. Many shapes may share a large part.
  size_t cost() const;

  // Null unless a part lists the values. The other parts may refuse some of them.
  const std::vector<const Json*>* values() const;
  NumberRange range() const;
  Bounds bounds(Bounds Schema::* which) const;

  size_t prefix_length() const;
  Conjunction item(size_t index) const;

  // Those in `properties` and then those in `required`, each once.
  std::vector<std::string_view> names() const;
  std::vector<std::string_view> required() const;
  Conjunction property(std::string_view name) const;
  Conjunction property_names() const;
  // Whether a keyword describes, or calls for, properties that are not among names().
  bool speaks_of_other_names() const;
  // Whether such properties are written. The standard allows them unless it is told otherwise, but
  // whoever lists properties does not want a model to invent more.
  bool invites_other_names() const;
};

// Takes schemas apart into shapes.
class Shapes {
 public:
  explicit Shapes(Document& document) : document_(document) {}

  // A value that is valid has at least one of these shapes.
  const std::vector<Shape>& of(const Conjunction& schemas);

 private:
  std::vector<Shape> expand(const Schema& schema);
  std::vector<Shape> combine(const std::vector<Shape>& left, const std::vector<Shape>& right);

  Document& document_;
  std::map<Conjunction, std::vector<Shape>> known_;
  Conjunction open_;  // being expanded
};

}  // namespace benthic::grammar
