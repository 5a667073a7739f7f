#pragma once

#include <algorithm>
#include <optional>
#include <random>
#include <string>

#include "fuzz/support/target.h"
#include "support/vocabularies.h"
#include "text/grammar/matcher.h"
#include "text/tokenizer.h"

namespace benthic::fuzz {

// The bytes, a few longer tokens that cross the borders of JSON's parts, a control token and a marker.
inline const Tokenizer& small_tokenizer() {
  static const Tokenizer tokenizer(byte_vocabulary(
      {{"a", "b"}, {"ab", "c"}, {"\"", ":"}, {"\"", "}"}, {"1", "0"}, {"\xC3", "\xA9"}, {" ", " "}, {"\\", "u"}},
      {"<|end|>"}, {"</think>"}));
  return tokenizer;
}

// Takes allowed tokens at random, and checks each mask. Returns the text if the grammar let it end.
inline std::optional<std::string> walk(const Grammar& grammar, uint64_t seed) {
  constexpr int kLongestWalk = 48;
  const Tokenizer& tokenizer = small_tokenizer();
  static const TokenIndex index(tokenizer);
  std::minstd_rand random(seed);
  GrammarMatcher matcher(grammar, index);
  std::string text;
  for (int step = 0; step < kLongestWalk; ++step) {
    const std::span<const uint64_t> words = matcher.mask();
    const std::vector<uint64_t> mask(words.begin(), words.end());
    const auto is_set = [&](Token token) { return (mask[token / 64] >> token % 64 & 1) != 0; };
    const auto any_token = [&] { return static_cast<Token>(random() % tokenizer.size()); };
    for (const Token token : {any_token(), static_cast<Token>(tokenizer.size() - 1 - random() % 10)}) {
      require(matcher.allows(token) == is_set(token), "the mask holds the tokens that are allowed");
    }
    const bool is_stuck = std::ranges::count(mask, 0) == std::ssize(mask);
    if (matcher.is_complete() && (is_stuck || random() % 4 == 0)) return text;
    require(!is_stuck, "what was accepted can be completed");

    // A closing byte now and then, or hardly any string would end.
    Token token = random() % 2 == 0 ? "\"]}"[random() % 3] : any_token();
    while (!is_set(token)) token = (token + 1) % static_cast<Token>(tokenizer.size());
    const std::string forced = matcher.forced_bytes(4);
    const std::string_view piece = tokenizer.piece(token);
    require(piece.starts_with(forced) || forced.starts_with(piece), "every continuation starts with the forced bytes");
    require(matcher.accept(token), "a token of the mask is accepted");
    text += piece;
  }
  return std::nullopt;
}

}  // namespace benthic::fuzz
