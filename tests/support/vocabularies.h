#pragma once

#include <string>
#include <utility>
#include <vector>

#include "text/tokenizer/spelling.h"
#include "text/tokenizer/vocabulary.h"

namespace benthic {

// A byte-level vocabulary. Its ids are the 256 bytes, then the merges' results, then `controls`, then `markers`.
inline Vocabulary byte_vocabulary(const std::vector<std::pair<std::string, std::string>>& merges = {},
                                  const std::vector<std::string>& controls = {},
                                  const std::vector<std::string>& markers = {}) {
  Vocabulary vocabulary;
  StringList spellings;
  StringList lines;
  const auto add = [&](const std::string& spelling, TokenType type) {
    spellings.push_back(spelling);
    vocabulary.types.push_back(type);
  };
  for (int byte = 0; byte < 256; ++byte) add(spell_bytes(std::string(1, static_cast<char>(byte))), TokenType::normal);
  for (const auto& [left, right] : merges) {
    add(spell_bytes(left + right), TokenType::normal);
    lines.push_back(spell_bytes(left) + " " + spell_bytes(right));
  }
  for (const std::string& control : controls) add(control, TokenType::control);
  for (const std::string& marker : markers) add(marker, TokenType::user_defined);
  vocabulary.spellings = std::move(spellings);
  vocabulary.merges = std::move(lines);
  return vocabulary;
}

}  // namespace benthic
