#include "server/llama/infill.h"

#include <gmock/gmock.h>

#include <random>

#include "server/llama/line_limits.h"
#include "support/errors.h"
#include "support/vocabularies.h"

namespace benthic::llama {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr Token kFirstControl = 256;

Tokenizer with_controls(const std::vector<std::string>& controls) { return Tokenizer(byte_vocabulary({}, controls)); }

const Tokenizer& qwen_like() {
  static const Tokenizer tokenizer =
      with_controls({"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|repo_name|>", "<|file_sep|>"});
  return tokenizer;
}

std::string prompt_text(const Tokenizer& tokenizer, const Gap& gap, int limit = 1000, const Metadata& metadata = {}) {
  return tokenizer.decode(InfillFormat(tokenizer, metadata).prompt(gap, limit));
}

TEST(Infill, PutsTheGapLast) {
  EXPECT_EQ(prompt_text(qwen_like(), {"f(", ")"}), "<|fim_prefix|>f(<|fim_suffix|>)<|fim_middle|>");
}

TEST(Infill, PutsOtherFilesFirstUnderTheirNames) {
  EXPECT_EQ(prompt_text(qwen_like(), {"f(", ")", {{"a.py", "A\n"}, {"b.py", "B\n"}}}),
            "<|repo_name|>project\n<|file_sep|>a.py\nA\n<|file_sep|>b.py\nB\n<|file_sep|>file\n"
            "<|fim_prefix|>f(<|fim_suffix|>)<|fim_middle|>");
}

TEST(Infill, SetsOtherFilesApartWithoutASeparatorToken) {
  EXPECT_EQ(prompt_text(with_controls({"<fim_prefix>", "<fim_suffix>", "<fim_middle>"}), {"f(", ")", {{"a.py", "A"}}}),
            "A\n\n<fim_prefix>f(<fim_suffix>)<fim_middle>");
}

TEST(Infill, PrefersTheTokensThatTheMetadataNames) {
  const Tokenizer tokenizer = with_controls({"[P]", "[S]", "[M]", "<|fim_prefix|>"});
  Metadata metadata;
  metadata.set("tokenizer.ggml.fim_pre_token_id", uint32_t{kFirstControl});
  metadata.set("tokenizer.ggml.fim_suf_token_id", uint32_t{kFirstControl + 1});
  metadata.set("tokenizer.ggml.middle_token_id", uint32_t{kFirstControl + 2});
  EXPECT_EQ(prompt_text(tokenizer, {"a", "b"}, 1000, metadata), "[P]a[S]b[M]");

  metadata.set("tokenizer.ggml.fim_pre_token_id", uint32_t{9999});
  EXPECT_THAT(error_of([&] { return InfillFormat(tokenizer, metadata); }), HasSubstr("fim_pre_token_id"));
}

TEST(Infill, RefusesAModelThatLacksAMarker) {
  const Tokenizer tokenizer = with_controls({"<|fim_prefix|>", "<|fim_suffix|>"});
  EXPECT_THAT(error_of([&] { return InfillFormat(tokenizer, {}); }), HasSubstr("no fill-in-the-middle tokens"));
}

TEST(Infill, KeepsCodeThatSpellsAMarkerAsText) {
  const std::string marker = "<|fim_middle|>";
  const std::vector<Token> tokens = InfillFormat(qwen_like(), {}).prompt({marker, marker, {{marker, marker}}}, 1000);
  EXPECT_THAT(tokens, Contains(kFirstControl + 2).Times(1));
}

TEST(Infill, StopsWhereAnotherFileWouldStart) {
  EXPECT_THAT(InfillFormat(qwen_like(), {}).stop_tokens(), Contains(kFirstControl + 4));
}

TEST(Infill, DropsTheFirstFilesAndThenTheFarthestCode) {
  const Gap gap{"0123456789", "abcdefghij", {{"a", "AAAAAAAA"}, {"b", "B"}}};
  EXPECT_EQ(prompt_text(qwen_like(), gap, 45),
            "<|repo_name|>project\n<|file_sep|>b\nB<|file_sep|>file\n"
            "<|fim_prefix|>0123456789<|fim_suffix|>abcdefghij<|fim_middle|>");
  EXPECT_EQ(prompt_text(qwen_like(), gap, 11), "<|fim_prefix|>456789<|fim_suffix|>ab<|fim_middle|>");
}

TEST(Infill, FillsItsLimitWithCodeAndNeverPassesIt) {
  std::mt19937 random(1);
  const auto text = [&] { return std::string(random() % 40, 'x'); };
  const InfillFormat format(qwen_like(), {});
  for (int trial = 0; trial < 300; ++trial) {
    const Gap gap{text(), text(), {{"a", text()}, {"b", text()}}};
    const size_t limit = 3 + random() % 150;
    const size_t size = format.prompt(gap, static_cast<int>(limit)).size();
    EXPECT_LE(size, limit);
    EXPECT_GE(size, std::min(limit, 3 + gap.prefix.size() + gap.suffix.size()));
  }
}

TEST(LineLimits, EndsAtTheFirstLineThatLeavesTheBlockWhereverTheTextIsCut) {
  const std::string_view text = "x\n    a\r\n\r\n\t\t\t\tb\n  c\n    d";
  for (size_t cut = 0; cut <= text.size(); ++cut) {
    LineLimits limits(4, 0);
    std::string kept(limits.admit(text.substr(0, cut), 0));
    kept += limits.admit(text.substr(cut), 100);
    EXPECT_EQ(kept, "x\n    a\r\n\r\n\t\t\t\tb\n  ") << cut;
    EXPECT_TRUE(limits.is_reached());
  }
}

TEST(LineLimits, FinishesItsLineOnceTheTimeIsUp) {
  LineLimits limits(0, 1);
  EXPECT_EQ(limits.admit("a\n", 50), "a\n");
  EXPECT_EQ(limits.admit("b\nc", 50.9), "b\nc");
  EXPECT_EQ(limits.admit("d", 52), "d");
  EXPECT_FALSE(limits.is_reached());
  EXPECT_EQ(limits.admit("e\nf", 52), "e\n");
  EXPECT_TRUE(limits.is_reached());
}

}  // namespace
}  // namespace benthic::llama
