#pragma once

#include "text/jinja/value.h"

namespace benthic::jinja {

// `pattern % operand`
MarkedText format_with_percent(const MarkedText& pattern, const Value& operand);
// `pattern.format(arguments)`
MarkedText format_with_braces(const MarkedText& pattern, const Arguments& arguments);

}  // namespace benthic::jinja
