#pragma once

#include <string_view>

#include "text/grammar/automaton.h"

namespace benthic::grammar {

// The usual spellings of a string `format`, which live as long as the program; null if it is unknown.
const Language* format_language(std::string_view name);

}  // namespace benthic::grammar
