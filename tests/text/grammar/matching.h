#pragma once

#include <string>
#include <string_view>

#include "support/vocabularies.h"
#include "text/grammar/matcher.h"
#include "text/tokenizer.h"

namespace benthic {

// The 256 bytes, then these.
constexpr Token end_token = 256;
constexpr Token think_token = 257;

inline const Tokenizer& byte_tokenizer() {
  static const Tokenizer tokenizer(byte_vocabulary({}, {"<|end|>"}, {"<think>"}));
  return tokenizer;
}

inline GrammarMatcher matcher_for(const Grammar& grammar) {
  static const TokenIndex index(byte_tokenizer());
  return {grammar, index};
}

inline bool matches(const Grammar& grammar, std::string_view text) {
  GrammarMatcher matcher = matcher_for(grammar);
  return matcher.accept_bytes(text) && matcher.is_complete();
}

inline std::string repeated(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

}  // namespace benthic
