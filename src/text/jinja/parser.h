#pragma once

#include <string_view>
#include <vector>

#include "text/jinja/syntax.h"

namespace benthic::jinja {

// If it throws, `line` says where.
std::vector<Statement> parse(std::string_view source, int& line);

}  // namespace benthic::jinja
