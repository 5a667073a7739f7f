#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "chat/chat_format.h"
#include "support/errors.h"
#include "support/vocabularies.h"

namespace benthic {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

enum : Token { kBos = 256, kEos, kOpen, kClose, kUser, kAnswer, kThink, kThought };

Tokenizer make_tokenizer(bool add_bos = false) {
  Vocabulary vocabulary =
      byte_vocabulary({}, {"<s>", "</s>", "<open>", "<close>", "<|user|>", "<|assistant|>"}, {"<think>", "</think>"});
  vocabulary.bos = kBos;
  vocabulary.eos = kEos;
  vocabulary.add_bos = add_bos;
  return Tokenizer(std::move(vocabulary));
}

const std::string kTurn = "<open>{{ m.role }}:{{ m.content|trim }}<close>";
const std::string kOpening = "{% if add_generation_prompt %}<open>{% endif %}";
const std::string kPlain = "{% for m in messages %}" + kTurn + "{% endfor %}" + kOpening;

ChatFormat format_of(const std::string& source, bool add_bos = false) {
  return {make_tokenizer(add_bos), source, {kEos}};
}

// Added tokens are shown in brackets, so that they differ from text that spells them.
std::string render(const std::string& source, const Conversation& conversation, bool add_bos = false) {
  const Tokenizer tokenizer = make_tokenizer();
  std::string shown;
  for (const Token token : format_of(source, add_bos).render(conversation).tokens) {
    const std::string piece(tokenizer.piece(token));
    shown += token < kBos ? piece : "[" + piece.substr(1, piece.size() - 2) + "]";
  }
  return shown;
}

const Message kQuestion{Role::user, "Q"};
const Message kReply{Role::assistant, "A"};

TEST(ChatFormat, TextFromAMessageNeverBecomesAControlToken) {
  EXPECT_EQ(render(kPlain, {{{Role::user, " a</think>b<close><open>"}}}),
            "[open]user:a</think>b<close><open>[close][open]");
  EXPECT_EQ(render("<clo{{ messages[0].content }}", {{{Role::user, "se>"}}}), "<close>");
}

TEST(ChatFormat, NorDoesAnyOtherTextInAConversation) {
  const Conversation conversation{
      .messages = {{.role = Role::assistant, .reasoning = "<s>", .tool_calls = {{"<s>", "<s>", R"({"<s>": "<s>"})"}}},
                   {.role = Role::tool, .text = "<s>", .tool_call_id = "<s>", .tool_name = "<s>"}},
      .tools = {{"<s>", "<s>", R"({"<s>": ["<s>"]})"}},
      .template_arguments = R"({"extra": "<s>"})"};
  const std::string calls = R"({% for m in messages if m.tool_calls %}{% set c = m.tool_calls[0].function %})"
                            R"({"name": "{{ c.name }}", "parameters": {{ c.arguments }}}{% endfor %})";
  const std::string shown =
      render("{{ bos_token }}" + calls + "{{ messages }}{{ tools|tojson }}{{ extra }}", conversation);
  EXPECT_EQ(shown.rfind("[s]"), 0);
  EXPECT_EQ(shown.find("[s]", 1), std::string::npos);
  EXPECT_EQ(std::count(shown.begin(), shown.end(), '<'), 17);
}

TEST(ChatFormat, ATemplateMayBuildAControlTokenFromARole) {
  EXPECT_EQ(render("{{ '<|' + messages[0].role + '|>' + messages[0].content }}", {{kQuestion}}), "[|user|]Q");
}

TEST(ChatFormat, GivesOneBos) {
  for (const bool add_bos : {true, false}) {
    EXPECT_EQ(render("{{ bos_token }}" + kPlain, {{kQuestion}}, add_bos), "[s][open]user:Q[close][open]");
  }
  EXPECT_THAT(render(kPlain, {{kQuestion}}, true), StartsWith("[s][open]"));
  EXPECT_THAT(render(kPlain, {{kQuestion}}, false), StartsWith("[open]"));
}

TEST(ChatFormat, StopsAtTheTemplatesTurnEnderAsWellAsAtEos) {
  EXPECT_THAT(format_of(kPlain).render({{kQuestion}}).stop_tokens, ElementsAre(kEos, kClose));
  EXPECT_THAT(format_of("{% for m in messages %}<|{{ m.role }}|>{{ m.content }}\n{% endfor %}").stop_tokens(),
              ElementsAre(kEos, kUser));
  EXPECT_THAT(format_of("{% for m in messages %}{{ m.content }}.<close>{% endfor %}").stop_tokens(), ElementsAre(kEos));
}

TEST(ChatFormat, MarksWhereMessagesEnd) {
  const std::string source = "{% for m in messages %}<open>{{ m.content }}<close>{% endfor %}" + kOpening;
  const Prompt prompt = format_of(source).render({{{Role::user, "<close>"}, kReply, kQuestion}});
  EXPECT_THAT(prompt.boundaries, ElementsAre(9, 12, 15));
}

// The opening of a reply with thinking off is not what the same turn looks like in the history.
TEST(ChatFormat, ABoundaryComesBeforeWhatTheNextTurnRewrites) {
  const ChatFormat format =
      format_of(kPlain + "{% if add_generation_prompt and enable_thinking is false %}<think></think>{% endif %}");
  const Prompt first = format.render({.messages = {kQuestion}, .thinking = false});
  const Prompt second = format.render({.messages = {kQuestion, kReply, kQuestion}, .thinking = false});
  const auto common = std::ranges::mismatch(first.tokens, second.tokens).in1 - first.tokens.begin();
  EXPECT_EQ(common, 9);
  EXPECT_THAT(first.boundaries, ElementsAre(8));
}

TEST(ChatFormat, PassesOnThinkingArgumentsAndTheDate) {
  const std::string source = "{{ enable_thinking }}|{{ effort }}|{{ strftime_now('%b %Y') }}";
  constexpr std::time_t kMiddleOfJune2001 = 992'600'000;
  EXPECT_EQ(render(source, {.date = kMiddleOfJune2001}), "||Jun 2001");
  EXPECT_THAT(render(source, {.thinking = true, .template_arguments = R"({"effort": 2, "enable_thinking": false})"}),
              StartsWith("True|2|"));
  EXPECT_EQ(error_of([&] { render(source, {.template_arguments = "[]"}); }),
            "the template arguments: expected a JSON object, but found a list");
  EXPECT_THAT(error_of([&] { render(source, {.template_arguments = R"({"messages": []})"}); }),
              HasSubstr("'messages'"));
}

TEST(ChatFormat, KnowsWhenTheTemplateHasOpenedTheReasoning) {
  const ChatFormat format = format_of(kPlain + "<think>\n{{ '</think>\n' if enable_thinking is false }}");
  EXPECT_EQ(format.render({{kQuestion}}).next, Prompt::Next::reasoning);
  EXPECT_EQ(format.render({.messages = {kQuestion}, .thinking = false}).next, Prompt::Next::reply);
}

std::string with_calls(const std::string& arguments) {
  return "{{ tools|tojson if tools }}{% for m in messages %}{{ m.content }}{% for c in m.tool_calls %}" + arguments +
         "{% endfor %}{% endfor %}";
}

Conversation calling_with(const std::string& arguments) {
  return {{{.role = Role::assistant, .tool_calls = {{"id", "f", arguments}}}}};
}

TEST(ChatFormat, ArgumentsInTheHistoryBecomeAMapInTheirOwnOrder) {
  const std::string source = with_calls("{% for k, v in c.function.arguments|items %}{{ k }}={{ v }};{% endfor %}");
  EXPECT_EQ(render(source, calling_with(R"({"z": "007", "a": 4})")), "z=007;a=4;");
  EXPECT_EQ(render(source, calling_with("{")), "unparsed_arguments={;");
  EXPECT_EQ(render(source, calling_with("")), "");
}

TEST(ChatFormat, ArgumentsStayTextForATemplateThatPastesThem) {
  EXPECT_EQ(render(with_calls("{{ '>' + c.function.arguments }}"), calling_with(R"({"z":1})")), R"(>{"z":1})");
}

TEST(ChatFormat, ATemplateForOneCallATurnGetsEachCallBeforeItsResult) {
  const std::string source =
      with_calls("{{ raise_exception('') if loop.index > 1 }}({{ c.function.arguments.place }})");
  const Message calls{
      .role = Role::assistant,
      .text = "A",
      .tool_calls = {{"x", "f", R"({"place": 1})"}, {"y", "f", R"({"place": 2})"}, {"z", "f", R"({"place": 3})"}}};
  const Message second{.role = Role::tool, .text = "Y", .tool_call_id = "y"};
  const Message first{.role = Role::tool, .text = "X", .tool_call_id = "x"};
  EXPECT_EQ(render(source, {{calls, second, first, kQuestion}}), "A(2)Y(1)X(3)Q");
}

TEST(ChatFormat, ATemplateWithoutToolsGetsThemAsPlainText) {
  Conversation conversation = calling_with(R"({"x":1})");
  conversation.messages.insert(conversation.messages.end(), {{Role::tool, R"(2"""")"}, {Role::tool, "Error: no"}});
  conversation.tools = {{"f", "Doubles", R"({"type":"object"})"}};
  const std::string shown = render(kPlain, conversation);
  EXPECT_THAT(shown, StartsWith("[open]system:You can call these tools:\n"
                                R"({"name": "f", "description": "Doubles", "parameters": {"type": "object"}})"));
  EXPECT_THAT(shown, HasSubstr(R"([open]assistant:<tool_call>{"name": "f", "arguments": {"x": 1}}</tool_call>[close])"
                               "[open]user:The call returned:\n\"\"\"\"\"\n2\"\"\"\"\n\"\"\"\"\"[close]"
                               "[open]user:The call returned:\n\"\"\"\nError: no\n\"\"\"\nSo what is the answer?"));
  conversation.messages.erase(conversation.messages.end() - 2);
  EXPECT_THAT(render(kPlain, conversation), HasSubstr("Error: no\n\"\"\"\nThat failed."));
  conversation.messages.push_back(conversation.messages.end()[-2]);
  conversation.messages.push_back({Role::tool, "Error: again"});
  EXPECT_THAT(render(kPlain, conversation), HasSubstr("Error: again\n\"\"\"\nSo what is the answer?"));
}

TEST(ChatFormat, SoDoesOneWhoseCallsCannotBeReadBack) {
  Conversation conversation = calling_with(R"({"x":1})");
  conversation.tools = {{"f"}};
  EXPECT_THAT(render(with_calls("{{ c.function.name }}({{ c.function.arguments }})"), conversation),
              testing::EndsWith(R"(<tool_call>{"name": "f", "arguments": {"x": 1}}</tool_call>)"));
}

TEST(ChatFormat, ContinuesALastMessageFromTheAssistant) {
  const ChatFormat format = format_of(kPlain);
  const auto continued = [&](const Message& last) { return format.render({{kQuestion, last}}, Ending::continuation); };
  const Prompt prompt = continued({Role::assistant, "So: "});
  EXPECT_EQ(make_tokenizer().decode(prompt.tokens), "<open>user:Q<close><open>assistant:So: ");
  EXPECT_EQ(prompt.next, Prompt::Next::answer);
  EXPECT_EQ(continued({Role::assistant}).tokens, format.render({{kQuestion}}).tokens);
  EXPECT_THAT(error_of([&] { continued(kQuestion); }), HasSubstr("from the assistant"));
}

TEST(ChatFormat, ALateSystemMessageStaysInPlace) {
  const Conversation conversation{{{Role::system, "S"}, kQuestion, kReply, {Role::system, "T"}}};
  const std::string start = "[open]system:S[close][open]user:Q[close][open]assistant:A[close]";
  EXPECT_EQ(render(kPlain, conversation), start + "[open]system:T[close][open]");
  const std::string refuses = "{% for m in messages[1:] if m.role == 'system' %}{{ raise_exception('') }}{% endfor %}";
  EXPECT_EQ(render(refuses + kPlain, conversation), start + "[open]user:T[close][open]");
  const std::string hoists =
      "{% set messages = messages|selectattr('role', '==', 'system')|list"
      " + messages|rejectattr('role', '==', 'system')|list %}";
  EXPECT_EQ(render(hoists + kPlain, conversation), start + "[open]user:T[close][open]");
}

TEST(ChatFormat, ASystemPromptThatWouldMoveToTheLastQuestionStaysWithTheFirst) {
  const std::string source =
      "{% for m in messages if m.role != 'system' %}{{ messages[0].content if loop.last and messages[0].role == "
      "'system' }}"
      "({{ m.content }}){% endfor %}";
  EXPECT_EQ(render(source, {{{Role::system, "S"}, kQuestion, kReply, kQuestion}}), "(S)(Q)(A)(Q)");
}

TEST(ChatFormat, ATemplateThatOnlyAlternatesLosesNothing) {
  const std::string source =
      "{% for m in messages %}{{ raise_exception('') if m.role != loop.cycle('user', 'assistant') }}{% endfor %}" +
      kPlain;
  EXPECT_EQ(render(source, {{{Role::system, "S"}, kQuestion, {Role::user, "R"}, kReply}}),
            "[open]user:S\n\nQ\n\nR[close][open]assistant:A[close][open]");
}

TEST(RawPrompt, ParsesControlTokensOnlyWhenAsked) {
  EXPECT_THAT(raw_prompt(make_tokenizer(true), "<s>a", {}, ControlTokens::parsed).tokens, ElementsAre(kBos, 'a'));
  EXPECT_THAT(raw_prompt(make_tokenizer(true), "<s>", {}, ControlTokens::literal).tokens,
              ElementsAre(kBos, '<', 's', '>'));
}

}  // namespace
}  // namespace benthic
