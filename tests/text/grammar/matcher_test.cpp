#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <set>
#include <thread>

#include "support/errors.h"
#include "text/grammar/builder.h"
#include "text/grammar/matching.h"

namespace benthic {
namespace {

using testing::HasSubstr;

bool has(std::span<const uint64_t> mask, Token token) { return (mask[token / 64] >> token % 64 & 1) != 0; }

// Tokens of all lengths that cross the borders of strings, characters and tags. The last two have the bytes of earlier
// ones.
const Tokenizer& mixed_tokenizer() {
  static const Tokenizer tokenizer = [] {
    const std::string parts[] = {"a",    "b",    "c",   "word", " ",  "  ", "\"",     "\\", "\n", ",",
                                 ":",    "{",    "}",   "[",    "]",  "1",  "0",      ".",  "é",  "日",
                                 "\xE6", "\x97", "u00", "</",   "p>", "<",  "\": \"", "@"};
    std::mt19937 random(1);
    std::set<std::string> pieces;
    for (size_t length = 2; length < 24; ++length)
      pieces.insert({repeated("a", length), repeated("é", length), repeated("b", length) + "\","});
    while (pieces.size() < 700) {
      std::string piece;
      for (auto count = 2 + random() % 3; count > 0; --count) piece += parts[random() % std::size(parts)];
      pieces.insert(piece);
    }
    Vocabulary vocabulary = byte_vocabulary({}, {"<|end|>"}, {"<think>"});
    StringList spellings;
    for (int byte = 0; byte < 256; ++byte) spellings.push_back(spell_bytes(std::string(1, static_cast<char>(byte))));
    for (const char* name : {"<|end|>", "<think>"}) spellings.push_back(name);
    for (const std::string& piece : pieces) spellings.push_back(spell_bytes(piece));
    vocabulary.types.resize(spellings.size(), TokenType::normal);
    for (const char* twin : {"é", " "}) {
      spellings.push_back(twin + std::string(twin));
      vocabulary.types.push_back(TokenType::user_defined);
    }
    vocabulary.spellings = std::move(spellings);
    return Tokenizer(std::move(vocabulary));
  }();
  return tokenizer;
}

// "<t>", any text, and the ender.
Grammar tagged_text(const std::string& ender) {
  GrammarBuilder builder;
  const char* schema = R"({"properties": {"t": {"type": "string"}}, "required": ["t"], "additionalProperties": false})";
  return builder.build(
      builder.tagged_object(schema, {}, {builder.literal("<"), builder.literal(">"), builder.literal(ender), ender}));
}

std::vector<Grammar> varied_grammars() {
  std::vector<Grammar> grammars;
  for (
      const char* schema : {
          "true",
          R"({"type": "string", "maxLength": 20})",
          R"({"type": "string", "minLength": 30, "maxLength": 100})",
          R"({"type": "string", "pattern": "^[a-z]{3,40}$"})",
          R"({"type": "string", "pattern": "a.*b", "maxLength": 70})",
          R"({"type": "string", "format": "email"})",
          R"({"anyOf": [{"type": "string", "maxLength": 3}, {"type": "string", "pattern": "^a*$"}]})",
          R"({"properties": {"a": {"maxLength": 5}, "word": {"type": "number"}}, "additionalProperties": true, "type": "object"})",
      }) {
    grammars.push_back(Grammar::from_json_schema(schema, {.any_order = true}));
  }
  for (const char* source : {R"(root ::= [a-z]{1,18} [a-c0-9]{2})", R"(root ::= ([^"] | "\"\""){5,80} "\"")",
                             R"(root ::= <think> !<think>{2,9} (<|end|> | !<[97]> | [^b]+))"}) {
    grammars.push_back(Grammar::from_gbnf(source, &mixed_tokenizer()));
  }
  grammars.push_back(tagged_text("</p>"));
  return grammars;
}

// allows() takes a token's bytes one by one, with none of the tries, slices and remembered masks.
void compare_masks_along_walks(const Grammar& grammar, const TokenIndex& index, unsigned seed, int steps) {
  GrammarMatcher matcher(grammar, index);
  std::mt19937 random(seed);
  std::string text;
  for (int step = 0; step < steps; ++step) {
    const std::span<const uint64_t> view = matcher.mask();
    const std::vector<uint64_t> mask(view.begin(), view.end());
    std::vector<Token> allowed;
    for (Token token = 0; static_cast<size_t>(token) < 64 * mask.size(); ++token) {
      ASSERT_EQ(has(mask, token), matcher.allows(token)) << mixed_tokenizer().piece(token) << " after " << text;
      if (has(mask, token)) allowed.push_back(token);
    }
    ASSERT_EQ(matcher.can_continue(), !allowed.empty()) << text;
    if (allowed.empty()) {
      ASSERT_TRUE(matcher.is_complete()) << text;
      matcher.reset();
      text.clear();
    } else {
      const Token token = allowed[random() % allowed.size()];
      ASSERT_TRUE(matcher.accept(token));
      text += mixed_tokenizer().piece(token);
    }
  }
}

TEST(GrammarMatcher, MasksEqualATokenByTokenCheck) {
  const TokenIndex index(mixed_tokenizer());
  for (const Grammar& grammar : varied_grammars()) compare_masks_along_walks(grammar, index, 1, 120);
}

TEST(GrammarMatcher, ThreadsShareGrammarsAndTheIndex) {
  const TokenIndex index(mixed_tokenizer());
  const std::vector<Grammar> grammars = varied_grammars();
  std::vector<std::jthread> threads;
  for (unsigned seed = 2; seed < 5; ++seed) {
    threads.emplace_back([&, seed] {
      for (const Grammar& grammar : grammars) compare_masks_along_walks(grammar, index, seed, 8);
    });
  }
}

TEST(GrammarMatcher, MasksCountToTheEndOfALongString) {
  const Tokenizer& tokenizer = mixed_tokenizer();
  GrammarMatcher matcher(Grammar::from_json_schema(R"({"type": "string", "maxLength": 50000})"), TokenIndex(tokenizer));
  ASSERT_TRUE(matcher.accept_bytes("\"" + repeated("a", 49'900)));
  for (size_t left = 100; left > 0; --left) {
    for (const size_t length : {2, 16, 17, 23}) {
      EXPECT_EQ(has(matcher.mask(), *tokenizer.find(repeated("a", length))), length <= left) << left;
    }
    ASSERT_TRUE(matcher.accept_bytes("\\n"));
  }
  EXPECT_EQ(matcher.forced_bytes(9), "\"");
}

TEST(GrammarMatcher, ControlTokensAreNeverTextButMarkersAre) {
  GrammarMatcher matcher = matcher_for(Grammar::from_gbnf(R"(root ::= .* | "<|end|>")"));
  EXPECT_FALSE(has(matcher.mask(), end_token));
  EXPECT_TRUE(has(matcher.mask(), think_token));
  for (const Token token : {end_token, Token{-1}, Token{258}}) EXPECT_FALSE(matcher.accept(token));
}

TEST(GrammarMatcher, AMarkerIsFollowedBothAsATokenAndAsText) {
  const Grammar grammar = Grammar::from_gbnf(R"(root ::= <think> "a" | "<think>b")", &byte_tokenizer());
  GrammarMatcher matcher = matcher_for(grammar);
  ASSERT_TRUE(matcher.accept(think_token));
  EXPECT_TRUE(matcher.allows('a') && matcher.allows('b'));
  EXPECT_FALSE(matches(grammar, "<think>a"));
}

TEST(GrammarMatcher, ARefusalChangesNothing) {
  GrammarMatcher matcher = matcher_for(Grammar::from_gbnf(R"(root ::= "abc")"));
  EXPECT_FALSE(matcher.accept_bytes("abd"));
  EXPECT_FALSE(matcher.accept('b'));
  EXPECT_TRUE(matcher.accept_bytes("abc"));
  EXPECT_TRUE(matcher.is_complete());
  EXPECT_FALSE(matcher.can_continue());
}

TEST(GrammarMatcher, ForcedBytesStopAtAChoiceAnEndOrAToken) {
  const auto forced = [](std::string_view source, size_t limit = 99) {
    return matcher_for(Grammar::from_gbnf(source, &byte_tokenizer())).forced_bytes(limit);
  };
  EXPECT_EQ(forced(R"(root ::= "abc" | "abd")"), "ab");
  EXPECT_EQ(forced(R"(root ::= "ab" "c"?)"), "ab");
  EXPECT_EQ(forced(R"(root ::= "a" (<think> | "b"))"), "a");
  EXPECT_EQ(forced(R"(root ::= "a"{9})", 4), "aaaa");
}

TEST(GrammarBuilder, TextStopsAtTheFirstEnder) {
  const Grammar grammar = tagged_text("aab");
  for (const char* text : {"<t>aab", "<t>aaab", "<t>abéaab"}) EXPECT_TRUE(matches(grammar, text)) << text;
  for (const char* text : {"<t>aaabaab", "<t>ab", "<t>\377aab"}) EXPECT_FALSE(matches(grammar, text)) << text;
  EXPECT_TRUE(matches(tagged_text(""), "<t>aab"));
}

TEST(GrammarBuilder, ComposesSchemasTokensAndWhiteSpace) {
  GrammarBuilder builder;
  const auto value =
      builder.json(R"({"$defs": {"n": {"type": "integer"}}, "items": {"$ref": "#/$defs/n"}})", {}, "/items");
  GrammarMatcher matcher =
      matcher_for(builder.build(builder.sequence({value, builder.regex(R"(\s{0,2})"), builder.token(end_token)})));
  EXPECT_FALSE(matcher.accept_bytes("1.5"));
  EXPECT_FALSE(matcher.accept_bytes("15   "));
  EXPECT_TRUE(matcher.accept_bytes("15 \n") && matcher.accept(end_token) && matcher.is_complete());
  EXPECT_THAT(error_of([&] { builder.build(builder.choice({})); }), HasSubstr("no text matches"));
}

TEST(GrammarBuilder, RegularExpressionsMatchWholeTexts) {
  GrammarBuilder builder;
  const Grammar grammar = builder.build(builder.regex(R"(\p{Lu}\p{L}+|\uD83D\uDE00\u{1F601})"));
  for (const char* text : {"Élan", "Ж日", "😀😁"}) EXPECT_TRUE(matches(grammar, text)) << text;
  for (const char* text : {"élan", "Élan!", "É"}) EXPECT_FALSE(matches(grammar, text)) << text;
  const std::pair<std::string, std::string> refused[] = {{"(a)\\1", "a back-reference"},
                                                         {"a(?=b)", "a look-ahead"},
                                                         {"(?<!a)b", "a look-behind"},
                                                         {"\\ba", "a word boundary"},
                                                         {"(a", "never closed"},
                                                         {"a**", "repetition of nothing"},
                                                         {"(?i)a", "flags"},
                                                         {"[ab]*a[ab]{20}", "states"},
                                                         {"((a{999}){999}){999}", "too large"},
                                                         {repeated("(", 99), "deep"}};
  for (const auto& pair : refused) EXPECT_THAT(error_of([&] { builder.regex(pair.first); }), HasSubstr(pair.second));
}

}  // namespace
}  // namespace benthic
