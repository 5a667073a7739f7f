#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/value.h"

namespace benthic::jinja {

struct Lexeme {
  enum class Kind { text, open_output, open_statement, close, name, symbol, literal, end };

  Kind kind = Kind::end;
  std::string spelling;
  Value value;  // of a literal or of text
  int line = 0;
};

// Drops comments, and applies the rules for white space around tags with trim_blocks and lstrip_blocks on. The last
// lexeme is Kind::end. If it throws, `line` says where.
std::vector<Lexeme> lex(std::string_view source, int& line);

}  // namespace benthic::jinja
