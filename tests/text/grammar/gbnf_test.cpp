#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <random>
#include <set>

#include "support/errors.h"
#include "text/grammar/matching.h"
#include "text/grammar/network.h"
#include "text/utf8.h"

namespace benthic {
namespace {

using testing::HasSubstr;

Grammar gbnf(std::string_view source) { return Grammar::from_gbnf(source, &byte_tokenizer(), "g"); }

TEST(Gbnf, ReadsItsSyntax) {
  struct Case {
    std::string source;
    std::vector<std::string> good;
    std::vector<std::string> bad;
  };
  const Case cases[] = {
      {R"(root ::= "a" | "b" "c" | )", {"a", "bc", ""}, {"b", "ac"}},
      {R"(root ::= [a-c0-] [^a\n])", {"bé", "-😀", "0\t"}, {"aa", "d1", "a\n", "a\xC3", "a\xFF", "a\xED\xA0\x80"}},
      {R"(root ::= "\x41\u00e9\U0001F600\"\\\t" [\]\[] .)", {"Aé😀\"\\\t]日"}, {"Aé😀\"\\\t]"}},
      {R"(root ::= [ぁ-ゟ]+)", {"ひらがな"}, {"カ", ""}},
      {R"(root ::= "a"{2} "b"{1,} "c"{ 0, 2 } "d"?)", {"aab", "aabbbccd"}, {"ab", "aa", "aabccc"}},
      {"# first\r\nroot ::= # second\n  my-rule (\n \"#\" # third\n )*\n  | \"z\"\nmy-rule ::= \"x\"",
       {"x##", "z"},
       {"z#"}},
      {R"(root ::= ("a"{2} ","){2,3})", {"aa,aa,", "aa,aa,aa,"}, {"aa,", "aa,a,", "aa,aa,aa,aa,"}},
  };
  for (const auto& [source, good, bad] : cases) {
    for (const std::string& text : good) EXPECT_TRUE(matches(gbnf(source), text)) << source << " on " << text;
    for (const std::string& text : bad) EXPECT_FALSE(matches(gbnf(source), text)) << source << " on " << text;
  }
}

TEST(Gbnf, ErrorsGiveLineAndColumn) {
  const std::pair<std::string, std::string> cases[] = {
      {"root ::= a\n\nb ::= \"é\" c\na ::= b", "g, line 3, column 11: the rule 'c' is not defined"},
      {"root = \"a\"", "line 1, column 6: expected '::='"},
      {"root ::= \"a", "column 10: this string is never closed"},
      {"root ::= [a", "column 10: this '[' is never closed"},
      {"root ::= (\"a\"\nb ::= \"b\"", "line 1, column 10: this '(' is never closed"},
      {"root ::= \"a\")", "column 13: this ')' closes nothing"},
      {"root ::= [z-a]", "column 11: this range is out of order"},
      {"root ::= \"\\q\"", "column 11: this escape is unknown"},
      {"root ::= \"\\u12\"", "column 13: expected 4 hexadecimal digits"},
      {"root ::= \"\\ud800\"", "a surrogate is not a character"},
      {"root ::= \"a\"{3,2}", "column 13: the minimum is above the maximum"},
      {"root ::= \"a\"{99999999999}", "a number must be below"},
      {"root ::= *", "nothing here to repeat"},
      {"root ::= \"a\"\nroot ::= \"b\"", "line 2, column 1: the rule 'root' is defined twice"},
      {"root ::= \"\xFF\"", "column 11: this byte is not UTF-8"},
      {"root ::= \"a\" root", "no text matches 'root'"},
      {"root ::= <nope>", "<nope> is not one token"},
      {"root ::= <[258]>", "the vocabulary has only 258 tokens"},
      {"start ::= \"a\"", "g has no rule 'root'"},
      {"root ::= " + repeated("(", 100'000), "nested more than 128 deep"},
      {std::string(2 << 20, ' '), "the limit is 1048576"},
  };
  for (const auto& [source, message] : cases) {
    const std::string_view text = source;
    EXPECT_THAT(error_of([&] { gbnf(text); }), HasSubstr(message));
  }
  EXPECT_THAT(error_of([] { Grammar::from_gbnf("root ::= <think>"); }), HasSubstr("needs its id"));
  EXPECT_THAT(error_of([] { matcher_for(Grammar::from_gbnf("root ::= <[258]>")); }), HasSubstr("names token 258"));
}

TEST(Gbnf, TokensMatchOnlyThemselves) {
  GrammarMatcher matcher = matcher_for(gbnf("root ::= <think> !<[120]>* <[120]> <|end|>"));
  EXPECT_FALSE(matcher.accept_bytes("<think>"));
  ASSERT_TRUE(matcher.accept(think_token));
  EXPECT_FALSE(matcher.allows(end_token));
  for (const Token token : {Token{'a'}, think_token, Token{'x'}}) ASSERT_TRUE(matcher.accept(token));
  EXPECT_FALSE(matcher.allows('a'));
  EXPECT_TRUE(matcher.accept(end_token));
  EXPECT_TRUE(matcher.is_complete());
}

TEST(Gbnf, LongRecursionsAndLargeCountsAreFollowed) {
  const std::string many = repeated("a", 20'000);
  for (const char* source : {R"(root ::= root "a" | "a")", R"(root ::= "a" root | "a")", R"(root ::= (("a"*)*)+)",
                             R"(root ::= "a"{20000})", R"(root ::= ("a"?){1000000000})", R"(root ::= root | "a"+)"}) {
    EXPECT_TRUE(matches(gbnf(source), many)) << source;
  }
  EXPECT_FALSE(matches(gbnf(R"(root ::= "a"{20001,})"), many));
  const Grammar nested = gbnf(R"g(root ::= "(" root ")" | "")g");
  EXPECT_TRUE(matches(nested, repeated("(", 10'000) + repeated(")", 10'000)));
  EXPECT_FALSE(matches(nested, repeated("(", 10'000) + repeated(")", 9'999)));
  EXPECT_TRUE(matches(gbnf(R"(root ::= root root | "a")"), repeated("a", 100)));
  EXPECT_TRUE(matches(gbnf("root ::= \"a\"" + repeated("?", 10'000)), "a"));

  std::string doubling = "root ::= r60\nr0 ::= \"a\"?\n";
  for (int rule = 1; rule <= 60; ++rule) doubling += fmt::format("r{0} ::= r{1} r{1}\n", rule, rule - 1);
  EXPECT_TRUE(matches(gbnf(doubling), "aaaa"));
}

TEST(Gbnf, ALongRuleThatSettlesPartByPartIsRefused) {
  std::string source = "root ::= r0 | " + repeated("x ", 40'000) + "r0\nx ::= \"x\"\n";
  std::string all = "all ::= r0";
  for (int rule = 0; rule < 2000; ++rule) {
    source += fmt::format("r{} ::= r{}\n", rule, rule + 1);
    all += fmt::format(" r{}", rule);
  }
  source += "r2000 ::= \"a\"\n";
  EXPECT_TRUE(matches(gbnf(source), "a"));
  EXPECT_THAT(error_of([&] { gbnf(source + all + repeated(" x", 40'000)); }), HasSubstr("too complex"));
}

TEST(Gbnf, ALargeClassIsNotCopiedForEachRepetition) {
  constexpr size_t members = 2000;
  std::string source = "root ::= " + repeated("x* ", 100) + "\nx ::= [a-z";
  for (char32_t member = 0; member < members; ++member) append_utf8(source, 0x10000 + 2 * member);
  const Grammar grammar = gbnf(source + "]");
  EXPECT_TRUE(matches(grammar, "a\U00010002"));
  size_t ranges = 0;
  for (const grammar::Run& run : grammar.network().runs) ranges += run.characters.ranges().size();
  EXPECT_LT(ranges, 2 * members);
}

TEST(Gbnf, HopelessAmbiguityIsAnErrorAndChangesNothing) {
  // After n letters, each of the two counts may be anything up to n, for each of 2000 alternatives.
  std::string source = "root ::= \"b\"";
  for (int rule = 0; rule < 2000; ++rule)
    source += fmt::format(" | ((\"a\" | \"aa\"){{1,{0}}}){{1,{0}}}", 100'000 + rule);
  GrammarMatcher matcher = matcher_for(gbnf(source));
  EXPECT_THAT(error_of([&] { matcher.accept_bytes(repeated("a", 100'000)); }), HasSubstr("too ambiguous"));
  EXPECT_TRUE(matcher.accept_bytes("b"));
}

// Random grammars, with any kind of recursion, against sets of short texts that are grown until they stop changing.
class RandomGrammar {
 public:
  using Texts = std::set<std::string>;
  static constexpr size_t longest = 4;

  // `starts` are the prefixes of texts of any length.
  struct Meaning {
    Texts whole;
    Texts starts;
    bool operator==(const Meaning&) const = default;
  };

  explicit RandomGrammar(unsigned seed) {
    for (bool changed = true; std::exchange(changed, false);) {
      random_.seed(seed);
      source = "root ::= r0";
      for (size_t rule = 0; rule < rules.size(); ++rule) {
        source += fmt::format("\nr{} ::= ", rule);
        const Meaning meaning = expression(3);
        changed |= std::exchange(rules[rule], meaning) != meaning;
      }
    }
  }

  std::string source;
  std::array<Meaning, 3> rules;

 private:
  static Meaning joined(const Meaning& left, const Meaning& right) {
    if (left.starts.empty() || right.starts.empty()) return {};
    Meaning both{{}, left.starts};
    for (const std::string& first : left.whole) {
      for (const std::string& second : right.starts) {
        if (first.size() + second.size() > longest) continue;
        both.starts.insert(first + second);
        if (right.whole.contains(second)) both.whole.insert(first + second);
      }
    }
    return both;
  }

  static void add(Meaning& meaning, Meaning more) {
    meaning.whole.merge(more.whole);
    meaning.starts.merge(more.starts);
  }

  Meaning expression(int depth) {
    const auto kind = depth == 0 ? random_() % 2 : random_() % 7;
    if (kind == 0) {
      const std::string text = std::array{"a", "b", "ab", ""}[random_() % 4];
      source += '"' + text + '"';
      return {{text}, {"", text.substr(0, 1), text}};
    }
    if (kind == 1) {
      const auto rule = random_() % rules.size();
      source += fmt::format("r{}", rule);
      return rules[rule];
    }
    source += "(";
    Meaning first = expression(depth - 1);
    if (kind == 2) return repetition(first);
    source += kind < 5 ? " | " : " ";
    const Meaning second = expression(depth - 1);
    source += ")";
    if (kind >= 5) return joined(first, second);
    add(first, second);
    return first;
  }

  Meaning repetition(const Meaning& body) {
    const size_t min = random_() % 3;
    const bool is_endless = random_() % 3 == 0;
    const size_t max = min + (is_endless ? longest + 1 : random_() % 3);
    source += fmt::format("){{{},{}}}", min, is_endless ? "" : std::to_string(max));
    Meaning all;
    Meaning power{{""}, {""}};
    for (size_t count = 0; count <= max; ++count, power = joined(power, body)) {
      if (count >= min) add(all, power);
    }
    return all;
  }

  std::mt19937 random_;
};

TEST(Gbnf, RandomGrammarsAllowExactlyTheirTextsAndThePrefixesOfThose) {
  std::vector<std::string> texts{""};
  for (size_t at = 0; texts[at].size() < RandomGrammar::longest; ++at)
    texts.insert(texts.end(), {texts[at] + "a", texts[at] + "b"});
  int compared = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    const RandomGrammar random(seed);
    const RandomGrammar::Meaning& expected = random.rules[0];
    if (expected.starts.empty()) {
      EXPECT_THAT(error_of([&] { gbnf(random.source); }), HasSubstr("no text matches")) << random.source;
      continue;
    }
    ++compared;
    GrammarMatcher matcher = matcher_for(gbnf(random.source));
    for (const std::string& text : texts) {
      matcher.reset();
      const bool accepted = matcher.accept_bytes(text);
      ASSERT_EQ(accepted, expected.starts.contains(text)) << random.source << "\non " << text;
      ASSERT_EQ(accepted && matcher.is_complete(), expected.whole.contains(text)) << random.source << "\non " << text;
    }
  }
  EXPECT_GT(compared, 200);
}

}  // namespace
}  // namespace benthic
