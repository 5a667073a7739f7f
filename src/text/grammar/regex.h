#pragma once

#include <string_view>

#include "text/grammar/automaton.h"
#include "text/grammar/regex_syntax.h"

namespace benthic::grammar {

// These throw an `unsupported` Error that says what is wrong with "it".

// The texts that the pattern matches as a whole.
Language regex_matching(std::string_view pattern);
// The texts that hold a match, as JSON Schema's `pattern` has it. `steps` starts at 0, and counts the work.
Language texts_holding(Regex regex, size_t& steps);

}  // namespace benthic::grammar
