#include "cli/command_line.h"

#include <gtest/gtest.h>

#include "cli/progress_bar.h"
#include "cli/terminal.h"
#include "support/errors.h"

namespace benthic {
namespace {

struct Parsed {
  explicit Parsed(std::vector<std::string> arguments) : line("try", "Tries", std::move(arguments)) {
    line.option("MODEL,-m,--model", model, "The model").required();
    line.option("PROMPT,-p,--prompt", prompt, "The prompt");
    line.option("-n,--predict", count, "Tokens").at_least(-1);
    line.option("-ctk,--cache-type-k", type, "Key type").choices({"f16", "q8_0"});
    line.option("-pg", pairs, "Pairs");
    line.option("--temp", temperature, "Temperature");
    line.flag("-st,--single-turn", single, "One turn");
    line.parse();
  }

  CommandLine line;
  std::string model;
  std::optional<std::string> prompt;
  int count = 7;
  std::string type = "f16";
  std::vector<std::string> pairs;
  std::optional<float> temperature;
  bool single = false;
};

std::string refusal(const std::vector<std::string>& arguments) {
  return error_of([&] { Parsed parsed(arguments); });
}

TEST(CommandLine, TheModelComesFirstOrAfterItsFlag) {
  for (const auto& arguments : std::vector<std::vector<std::string>>{
           {"a", "hi"}, {"-m", "a", "hi"}, {"hi", "--model=a"}, {"a", "-p", "hi"}, {"-p", "hi", "--", "a"}}) {
    const Parsed parsed(arguments);
    EXPECT_EQ(parsed.model, "a");
    EXPECT_EQ(parsed.prompt, "hi");
    EXPECT_EQ(parsed.count, 7);
    EXPECT_TRUE(parsed.line.given("-p"));
    EXPECT_FALSE(parsed.line.given("-n"));
  }
}

TEST(CommandLine, LongFlagsMayHaveOneDash) {
  const Parsed parsed({"-ctk", "q8_0", "-pg", "1,2", "-st", "a", "-pg=3", "-n", "5", "-n", "-1", "--temp", "0.5"});
  EXPECT_EQ(parsed.model, "a");
  EXPECT_EQ(parsed.type, "q8_0");
  EXPECT_EQ(parsed.pairs, (std::vector<std::string>{"1,2", "3"}));
  EXPECT_EQ(parsed.count, -1);
  EXPECT_EQ(parsed.temperature, 0.5F);
  EXPECT_TRUE(parsed.single);
}

TEST(CommandLine, TextIsNeverReinterpreted) {
  for (const char* text : {"-ctk", "--help", "", "[a,b]", "{}", "a=b", "--", "++", "- one\n- two"}) {
    EXPECT_EQ(Parsed({"a", "-p", text}).prompt, text);
  }
  for (const char* text : {"", "[a,b]", "{}", "- one", "-5"}) EXPECT_EQ(Parsed({"a", text}).prompt, text);
  EXPECT_EQ(Parsed({"a", "--", "-ctk"}).prompt, "-ctk");
}

TEST(CommandLine, MistakesAreNamed) {
  EXPECT_EQ(refusal({}), "MODEL is missing; see `benthic try --help`");
  EXPECT_EQ(refusal({"a", "-ngl", "9"}), "unknown option -ngl; `benthic try --help` lists them");
  EXPECT_EQ(refusal({"a", "-n"}), "-n needs a value");
  EXPECT_EQ(refusal({"a", "-n", "1.5"}), "-n '1.5': expected a whole number");
  EXPECT_EQ(refusal({"a", "-n", "-2"}), "-n '-2': it must be at least -1");
  EXPECT_EQ(refusal({"a", "-n", "99999999999"}), "-n '99999999999': the number is out of range");
  EXPECT_EQ(refusal({"a", "--temp", "nan"}), "--temp 'nan': expected a number");
  EXPECT_EQ(refusal({"a", "-ctk", "q4"}), "-ctk 'q4': expected one of f16, q8_0");
  EXPECT_EQ(refusal({"a", "-st=1"}), "-st takes no value");
  EXPECT_EQ(refusal({"a", "why", "not"}), "unexpected argument 'not'; put text that has spaces in quotes");
}

TEST(CommandLine, HelpShowsTheFlagsAsTheyAreTyped) {
  try {
    const Parsed parsed({"--help"});
    FAIL() << "no help";
  } catch (const HelpRequest& help) {
    EXPECT_NE(help.text.find("  -ctk, --cache-type-k f16|q8_0"), std::string::npos) << help.text;
    EXPECT_NE(help.text.find("benthic try [OPTIONS] MODEL [PROMPT]\n"), std::string::npos) << help.text;
    EXPECT_NE(help.text.find("MODEL or -m, --model MODEL"), std::string::npos) << help.text;
  }
}

TEST(CommandLine, SizesHaveBinaryUnits) {
  EXPECT_EQ(parse_size("0"), 0U);
  EXPECT_EQ(parse_size("3"), 3145728U);
  EXPECT_EQ(parse_size("100B"), 100U);
  EXPECT_EQ(parse_size("2k"), 2048U);
  EXPECT_EQ(parse_size("1.5GiB"), 1610612736U);
  for (const char* text : {"", "G", "-1G", "1X", "1GG", "1..2", "99999999999T"}) {
    EXPECT_THROW(parse_size(text), Error) << text;
  }
}

TEST(Progress, ALineGivesTheTimeRemaining) {
  const ProgressLine line{"Reading", ProgressUnit::tokens, 2500, 10000, 100};
  EXPECT_EQ(line.text(0), "Reading: 25%, 2500 of 10000 tokens, 100/s, 1m15s left");
  EXPECT_EQ(line.text(67), "Reading [===         ] 25%, 2500 of 10000 tokens, 100/s, 1m15s left");
  for (size_t columns = 1; columns < 120; ++columns) EXPECT_LE(line.text(columns).size(), columns);
}

TEST(Terminal, ControlCharactersAreEscaped) { EXPECT_EQ(one_line("a\n\x1b[2Jé"), "a\\n\\x1b[2Jé"); }

}  // namespace
}  // namespace benthic
