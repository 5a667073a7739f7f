#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/grammar/character_set.h"

namespace benthic::grammar {

struct Regex {
  enum class Kind { characters, sequence, choice, repeat, start, end, followed_by, not_followed_by };

  Kind kind = Kind::sequence;
  std::vector<Regex> parts;
  CharacterSet characters;
  uint32_t min = 0;  // of a repeat
  uint32_t max = 0;
};

// Reads ECMAScript's syntax, by code points. Throws an `unsupported` Error that says what it could not read.
Regex parse_regex(std::string_view pattern);

}  // namespace benthic::grammar
