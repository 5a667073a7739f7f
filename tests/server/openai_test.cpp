#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "base/file.h"
#include "server/openai/custom_tools.h"
#include "server/openai/response_store.h"
#include "text/utf8.h"

namespace benthic::openai {
namespace {

bool starts_character(const std::string& text, size_t at) { return at == text.size() || (text[at] & 0xC0) != 0x80; }

TEST(CustomInputStream, GivesTheTextWhereverTheArgumentsAreCut) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"input": ""})", ""},
      {R"({ "input" :"a\n\"b\"\\"})", "a\n\"b\"\\"},
      {R"({"input": "\\u0041 \u0041\/é😀"})", "\\u0041 A/é😀"},
      {R"({"input": "\ud83d\ude00\uD83D\uDE00!"})", "😀😀!"},
      {R"({"input": "\ud83d\n\ud83dx\ude00\ud83d"})", "\uFFFD\n\uFFFDx\uFFFD\uFFFD"},
      {R"({"input": "\ud83d\ud83d\ude00"})", "\uFFFD😀"},
      {R"({"input": "first", "other": "second"})", "first"},
  };
  for (const auto& [arguments, expected] : cases) {
    for (size_t first = 0; first <= arguments.size(); ++first) {
      for (size_t second = first; second <= arguments.size(); ++second) {
        if (!starts_character(arguments, first) || !starts_character(arguments, second)) continue;
        CustomInputStream stream;
        std::string text;
        for (const std::string& piece :
             {arguments.substr(0, first), arguments.substr(first, second - first), arguments.substr(second)}) {
          text += stream.push(piece);
          ASSERT_TRUE(is_valid_utf8(text));
        }
        ASSERT_EQ(text, expected) << arguments << " cut at " << first << " and " << second;
      }
    }
  }
}

TEST(ResponseStore, DropsWhatWasUsedLongestAgo) {
  ResponseStore store;
  for (size_t index = 0; index < ResponseStore::kMostResponses; ++index) store.add({.id = std::to_string(index)});
  ASSERT_TRUE(store.find("0", ""));
  store.add({.id = "new"});
  EXPECT_FALSE(store.find("1", ""));
  for (const char* id : {"0", "2", "new"}) EXPECT_TRUE(store.find(id, "")) << id;
}

TEST(ResponseStore, CountsTheBytesOfHistories) {
  const std::string third(ResponseStore::kMostBytes / 3, 'x');
  ResponseStore store;
  store.add({.id = "text", .input = {{Role::user, third}}});
  store.add({.id = "call", .input = {{.role = Role::assistant, .tool_calls = {{.arguments = third}}}}});
  store.add({.id = "body", .body = third});
  EXPECT_FALSE(store.find("text", ""));
  EXPECT_TRUE(store.remove("body", ""));

  store.add({.id = "after removal", .body = third});
  EXPECT_TRUE(store.find("call", ""));
}

TEST(ResponseStore, CountsAnImageOnceForAsLongAsAnyResponseHoldsIt) {
  // What follows the end of a PNG file is not read.
  const std::string file = read_file("fixtures/images/wide.png") + std::string(ResponseStore::kMostBytes / 3, 'x');
  const auto with_new_image = [&] { return std::vector<Message>{{.images = {{0, Image(file, "the image")}}}}; };
  const std::vector<Message> chain = with_new_image();
  ResponseStore store;
  for (const char* id : {"1", "2", "3"}) store.add({.id = id, .input = chain});
  store.add({.id = "other", .input = with_new_image()});
  for (const char* id : {"1", "2", "3", "other"}) EXPECT_TRUE(store.find(id, "")) << id;

  store.add({.id = "last", .input = with_new_image()});
  for (const char* id : {"1", "2", "3"}) EXPECT_FALSE(store.find(id, "")) << id;
  EXPECT_TRUE(store.find("other", ""));
}

TEST(ResponseStore, KeepsTheNewestEvenIfItIsTooLarge) {
  ResponseStore store;
  store.add({.id = "small"});
  store.add({.id = "large", .body = std::string(ResponseStore::kMostBytes + 1, 'x')});
  EXPECT_TRUE(store.find("large", ""));
  EXPECT_FALSE(store.find("small", ""));
}

}  // namespace
}  // namespace benthic::openai
