#pragma once

#include <span>
#include <string>
#include <vector>

#include "text/grammar/schema/shape.h"

namespace benthic::grammar {

// The strings of a shape that lie within `language`. A keyword that would make it too large is relaxed.
Language string_language(Document& document, const Shape& shape, Language language);

// Names of properties, to all of which the same schemas apply.
struct NameGroup {
  Language names;
  Conjunction schemas;
};

// Sorts the names that an object's shape does not list by its patternProperties. They lie within one of `allowed`.
std::vector<NameGroup> other_names(Document& document, const Shape& shape, std::span<const Language> allowed);

}  // namespace benthic::grammar
