#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "agent/json_forms.h"
#include "agent/mcp/event_stream.h"
#include "agent/mcp/mirrored_headers.h"
#include "support/errors.h"

namespace benthic {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

// Files of this version must stay readable.
constexpr const char* kVersionOne =
    R"({"format":"benthic-conversation","version":1,"date":1700000000,"thinking":false,)"
    R"("template_arguments":{"z":1,"a":[]},"tools":[{"name":"f","description":"D","parameters":{"z":{},"a":{}},)"
    R"("strict":true}],"messages":[{"role":"user","content":"é\n"},{"role":"assistant","content":"","reasoning":"R",)"
    R"("tool_calls":[{"id":"c","name":"f","arguments":"{"}]},{"role":"tool","content":"T","tool_call_id":"c","name":"f"}]})";

TEST(JsonForms, AConversationOfVersionOneIsReadAndWrittenWhole) {
  const Conversation conversation = conversation_from_json(kVersionOne);
  EXPECT_EQ(conversation.date, 1700000000);
  EXPECT_EQ(conversation.messages.at(1).tool_calls.at(0).arguments, "{");
  EXPECT_EQ(conversation.messages.at(2).tool_name, "f");
  EXPECT_EQ(to_json(conversation), kVersionOne);
}

TEST(JsonForms, OpenAisSpellingIsReadToo) {
  const Message message = message_from_json(R"({"role": "assistant", "content": null, "reasoning_content": "R",
      "tool_calls": [{"id": "c", "type": "function", "function": {"name": "f", "arguments": {"z": 1, "a": 2}}}]})");
  EXPECT_EQ(message.reasoning, "R");
  EXPECT_EQ(to_json(message.tool_calls.at(0)), R"({"id":"c","name":"f","arguments":"{\"z\":1,\"a\":2}"})");
  const char* saved = R"({"messages": [], "tools": [{"type": "function", "function": {"name": "f"}}]})";
  EXPECT_EQ(conversation_from_json(saved).tools.at(0).name, "f");
}

TEST(JsonForms, AnErrorNamesTheField) {
  const auto error = [](const char* text) { return error_of([&] { conversation_from_json(text, "FILE"); }); };
  EXPECT_EQ(error(R"({"messages": [{"role": "user", "content": {}}]})"),
            "FILE: messages[0].content: expected a string, but found a dictionary");
  EXPECT_THAT(error(R"([{"role": "user", "content": [{"type": "audio"}]}])"),
              HasSubstr("content[0].type: 'audio' is not"));
  EXPECT_THAT(error(R"([{"role": "robot"}])"), HasSubstr("[0].role: 'robot' is not"));
  EXPECT_THAT(error(R"({"version": 2, "messages": []})"), HasSubstr("not 2; upgrade"));
  EXPECT_THAT(error(R"({"mcpServers": {}})"), HasSubstr("not a conversation"));
  EXPECT_THAT(error(R"({"messages": [)"), HasSubstr("FILE: invalid JSON"));
}

TEST(JsonForms, AnEventIsOneLineThatCannotSteerATerminal) {
  EXPECT_EQ(to_json(AgentEvent{3, ToolResultEvent{"c", "f", "\x1b[2J\x7f\u009b\u2028\n\xffé", true, 0.5}}),
            R"({"type":"tool_result","round":3,"id":"c","name":"f","text":"\u001b[2J\u007f\u009b\u2028\n)"
            "\uFFFD"
            R"(é","is_error":true,"seconds":0.5})");
}

TEST(EventStream, GivesTheSameEventsWhereverItIsCut) {
  const std::string_view bytes =
      "\xEF\xBB\xBFid: 1\ndata:\n\n: comment\r\nretry: 25\r\ndata: a\r\ndata:  b\r\n\r\n"
      "event: other\ndata: c\n\nevent: message\rid: 2\rretry: soon\rdata:d\r\rid: 3\ndata: unfinished\n";
  for (size_t cut = 0; cut <= bytes.size(); ++cut) {
    mcp::EventStream stream;
    std::vector<std::string> events = stream.push(bytes.substr(0, cut));
    for (const std::string& event : stream.push(bytes.substr(cut))) events.push_back(event);
    EXPECT_THAT(events, ElementsAre("a\n b", "d")) << cut;
    EXPECT_EQ(stream.last_id(), "2");
    EXPECT_EQ(stream.retry_milliseconds(), 25);
  }
}

// The values are from the table in the specification's page on streamable HTTP.
TEST(MirroredHeaders, AValueThatAHeaderCannotCarryIsEncoded) {
  EXPECT_EQ(mcp::header_value("us-west1"), "us-west1");
  EXPECT_EQ(mcp::header_value("Hello, 世界"), "=?base64?SGVsbG8sIOS4lueVjA==?=");
  EXPECT_EQ(mcp::header_value(" padded "), "=?base64?IHBhZGRlZCA=?=");
  EXPECT_EQ(mcp::header_value("line1\nline2"), "=?base64?bGluZTEKbGluZTI=?=");
  EXPECT_EQ(mcp::header_value("=?base64?literal?="), "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=");
}

TEST(MirroredHeaders, OnlyDistinctPlainPropertiesMayBeMirrored) {
  const auto headers = [](const std::string& properties) {
    return mcp::argument_headers(JsonField::parse(R"({"properties": {)" + properties + "}}", "").value(),
                                 JsonField::parse(R"({"a": true, "b": {"c": -7}, "d": null})", "").value());
  };
  EXPECT_THAT(headers(R"("a": {"x-mcp-header": "A"}, "b": {"properties": {"c": {"x-mcp-header": "C"}}},
                         "d": {"x-mcp-header": "D"})"),
              ElementsAre(Pair("Mcp-Param-A", "true"), Pair("Mcp-Param-C", "-7")));
  for (const char* misuse :
       {R"("a": {"x-mcp-header": "A\r\nB"})", R"("a": {"x-mcp-header": "A", "type": "number"})",
        R"("a": {"x-mcp-header": "A"}, "b": {"x-mcp-header": "a"})", R"("a": {"items": {"x-mcp-header": "A"}})"}) {
    EXPECT_THAT(error_of([&] { headers(misuse); }), HasSubstr("x-mcp-header")) << misuse;
  }
}

}  // namespace
}  // namespace benthic
