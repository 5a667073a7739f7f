#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "support/errors.h"
#include "text/stop_strings.h"
#include "text/text_file.h"
#include "text/utf8.h"

namespace benthic {
namespace {

using namespace std::string_view_literals;

TEST(Utf8Stream, HoldsACharacterUntilItIsWhole) {
  const std::string_view emoji = "🐙";
  for (size_t cut = 1; cut < 4; ++cut) {
    Utf8Stream stream;
    EXPECT_EQ(stream.push("a" + std::string(emoji.substr(0, cut))), "a");
    EXPECT_EQ(stream.push(emoji.substr(cut)), emoji);
    EXPECT_EQ(stream.finish(), "");
  }
}

// The right sides are what Python's bytes.decode(errors="replace") gives.
TEST(Utf8Stream, ReplacesBadBytesHoweverTheyAreCut) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"x\x80y", "x\uFFFDy"},
      {"x\xF0\x9F\x90", "x\uFFFD"},
      {"\xE6\xADz", "\uFFFDz"},
      {"\xC0\xAF", "\uFFFD\uFFFD"},
      {"\xE0\x9F\xBF", "\uFFFD\uFFFD\uFFFD"},
      {"\xED\xA0\x80", "\uFFFD\uFFFD\uFFFD"},
      {"\xF0\x8F\xBF\xBF", "\uFFFD\uFFFD\uFFFD\uFFFD"},
      {"\xF4\x90\x80\x80", "\uFFFD\uFFFD\uFFFD\uFFFD"},
      {"\xF1\x80\x80\xE1\x80\xC2z", "\uFFFD\uFFFD\uFFFDz"},
      {"1234567\xFF, and é\U0010FFFF", "1234567\uFFFD, and é\U0010FFFF"},
  };
  for (const auto& [bytes, expected] : cases) {
    EXPECT_EQ(repair_utf8(bytes), expected);
    for (size_t cut = 0; cut <= bytes.size(); ++cut) {
      Utf8Stream stream;
      std::string text = stream.push(bytes.substr(0, cut));
      EXPECT_TRUE(is_valid_utf8(text));
      text += stream.push(bytes.substr(cut));
      EXPECT_EQ(text + stream.finish(), expected);
    }
  }
}

TEST(StopMatcher, LeaksNothingOfAStopThatArrivesInPieces) {
  StopMatcher matcher({"STOP"});
  EXPECT_EQ(matcher.push("go ST"), "go ");
  EXPECT_EQ(matcher.push("O"), "");
  EXPECT_EQ(matcher.push("Px"), "");
  EXPECT_EQ(matcher.matched(), "STOP");
  EXPECT_EQ(matcher.push("more"), "");
  EXPECT_EQ(matcher.finish(), "");
}

TEST(StopMatcher, FlushesAFalseStart) {
  StopMatcher matcher({"STOP", ""});
  EXPECT_EQ(matcher.push("ST"), "");
  EXPECT_EQ(matcher.finish(), "ST");
  EXPECT_EQ(matcher.matched(), std::nullopt);
}

TEST(StopMatcher, AnUnusedLongStopDelaysNothing) {
  StopMatcher matcher({std::string(1000, 'z'), "é"});
  EXPECT_EQ(matcher.push("so</think>è"), "so</think>è");
}

TEST(StopMatcher, RefusesHalfACharacter) {
  EXPECT_NE(error_of([] { StopMatcher({"\xA9"}); }).find("not valid UTF-8"), std::string::npos);
}

// What may be shown of `text`, by trying every position.
std::string shown_of(const std::string& text, const std::vector<std::string>& stops) {
  for (size_t end = 1; end <= text.size(); ++end) {
    for (size_t start = 0; start < end; ++start) {
      if (std::ranges::count(stops, text.substr(start, end - start)) > 0) return text.substr(0, start);
    }
  }
  for (size_t start = 0; start < text.size(); ++start) {
    for (const std::string& stop : stops) {
      if (stop.starts_with(text.substr(start))) return text.substr(0, start);
    }
  }
  return text;
}

TEST(StopMatcher, HoldsBackExactlyWhatCouldBecomeAStop) {
  std::mt19937 random(1);
  const auto word = [&](size_t shortest, size_t spread) {
    std::string text(shortest + random() % spread, ' ');
    for (char& letter : text) letter = "aab"[random() % 3];
    return text;
  };
  for (int round = 0; round < 1000; ++round) {
    const std::vector<std::string> stops{word(2, 6), word(4, 4)};
    StopMatcher matcher(stops);
    std::string text;
    std::string shown;
    for (int step = 0; step < 8; ++step) {
      const std::string piece = word(0, 4);
      text += piece;
      shown += matcher.push(piece);
      ASSERT_EQ(shown, shown_of(text, stops)) << text << " with " << stops[0] << " and " << stops[1];
    }
  }
}

TEST(TextFile, ReadsEveryUnicodeEncoding) {
  for (const std::string_view bytes : {
           "é\r\n🐙"sv,
           "\xEF\xBB\xBFé\n🐙"sv,
           "\xFF\xFE\xE9\0\r\0\n\0\x3D\xD8\x19\xDC"sv,
           "\xFE\xFF\0\xE9\0\r\0\n\xD8\x3D\xDC\x19"sv,
           "\xE9\0\r\0\n\0\x3D\xD8\x19\xDC"sv,
           "\0\xE9\0\r\0\n\xD8\x3D\xDC\x19"sv,
           "\xFF\xFE\0\0\xE9\0\0\0\n\0\0\0\x19\xF4\x01\0"sv,
           "\0\0\xFE\xFF\0\0\0\xE9\0\0\0\n\0\x01\xF4\x19"sv,
       }) {
    EXPECT_EQ(decode_text_file(bytes, "file"), "é\n🐙");
  }
  EXPECT_EQ(decode_text_file("4\0040\004 \0004\0040\004"sv, "file"), "да да");
}

TEST(TextFile, ChangesNothingElse) {
  for (const std::string_view text :
       {""sv, "a\rb\n\n \r"sv, "a\uFEFF"sv, "one stray \0 in UTF-8 text."sv, "ab\0c"sv, "one\0two\0six\0"sv}) {
    EXPECT_EQ(decode_text_file(text, "file"), text);
  }
}

TEST(TextFile, NamesThePlaceOfDamage) {
  const auto error_for = [](std::string_view bytes) { return error_of([&] { decode_text_file(bytes, "a.txt"); }); };
  EXPECT_EQ(error_for("\ncaf\xE9"), "a.txt is not UTF-8 or UTF-16 text (byte 0xE9 on line 2); save it as UTF-8");
  for (const std::string_view bytes : {"\xFF\xFEx"sv, "\xFF\xFE\x19\xDC"sv, "\xFF\xFE\x3D\xD8x\0"sv}) {
    EXPECT_EQ(error_for(bytes), "a.txt is not valid UTF-16 at byte 2; save it as UTF-8");
  }
}

}  // namespace
}  // namespace benthic
