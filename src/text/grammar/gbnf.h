#pragma once

#include <string_view>

#include "text/grammar/expressions.h"

namespace benthic::grammar {

// Adds a GBNF grammar's rules, and returns its root. The tokenizer may be null.
Node add_gbnf(Expressions& expressions, std::string_view source, const Tokenizer* tokenizer, std::string_view name);

}  // namespace benthic::grammar
