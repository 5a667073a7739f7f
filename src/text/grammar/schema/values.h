#pragma once

#include <string>
#include <string_view>

#include "text/grammar/schema/shape.h"

// The values that a schema lists in enum and const.
namespace benthic::grammar {

Types type_of(const Json& value);
long double number_of(const Json& number);
// The same for values that JSON Schema calls equal, such as 1 and 1.0.
std::string comparison_key(const Json& value);

// These go by the keywords that are enforced, but for `format`.
bool is_valid(Document& document, const Json& value, const Shape& shape);
bool is_valid_name(Document& document, std::string_view name, const Conjunction& schemas);
// Leaves the shape's exclusions aside.
bool fits(Document& document, const Json& value, const Shape& shape);

}  // namespace benthic::grammar
