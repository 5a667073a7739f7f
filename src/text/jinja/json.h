#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace benthic::jinja {

// Keeps the order of keys, in linear time. Throws Error, with the position, if the text is not one JSON document.
Value parse_json(std::string_view text);

}  // namespace benthic::jinja
