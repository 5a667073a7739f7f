#include <random>

#include "reply_rig.h"
#include "support/errors.h"

namespace benthic::rig {
namespace {

using testing::HasSubstr;

const ReplyOptions kFree{.constrain_calls = false};

// The added tokens of a reply, and the runs of text between them. A '~' only keeps a marker from being one token.
std::vector<std::string> segments_of(const std::string& text) {
  const Tokenizer tokenizer = tokenizer_with();
  std::vector<std::string> segments(1);
  for (const Token token : tokenizer.encode(text)) {
    if (token >= 256) segments.insert(segments.end(), {std::string(tokenizer.piece(token)), ""});
    if (token < 256 && token != '~') segments.back() += static_cast<char>(token);
  }
  return segments;
}

// A vocabulary in which every start and every end of each run is a token.
Tokenizer tokenizer_for(const std::vector<std::string>& segments) {
  Merges merges;
  std::set<std::string> known;
  for (size_t run = 0; run < segments.size(); run += 2) {
    const std::string& text = segments[run];
    for (size_t length = 2; length <= text.size(); ++length) {
      for (const auto& merge :
           {std::pair(text.substr(0, length - 1), text.substr(length - 1, 1)),
            std::pair(text.substr(text.size() - length, 1), text.substr(text.size() - length + 1))}) {
        if (known.insert(merge.first + merge.second).second) merges.push_back(merge);
      }
    }
  }
  return tokenizer_with(merges);
}

// Byte by byte, and with the whole text cut once at each point.
std::vector<std::vector<Token>> splits_of(const Tokenizer& tokenizer, const std::vector<std::string>& segments) {
  const auto spell = [&](const auto& cut) {
    std::vector<Token> tokens;
    for (size_t index = 0; index < segments.size(); ++index) {
      const std::string& text = segments[index];
      for (size_t begin = 0, end = 1; end <= text.size(); ++end) {
        if (end < text.size() && (index % 2 == 1 || !cut(index, end))) continue;
        tokens.push_back(tokenizer.find(text.substr(begin, end - begin)).value_or(-1));
        begin = end;
      }
    }
    return tokens;
  };
  std::vector<std::vector<Token>> splits{spell([](size_t, size_t) { return true; })};
  for (size_t run = 0; run < segments.size(); run += 2) {
    for (size_t at = 0; at < segments[run].size(); ++at) {
      splits.push_back(spell([&](size_t index, size_t end) { return index == run && end == at; }));
    }
  }
  return splits;
}

// The summary of a reply, which must be the same however the text is split.
std::string parse(const std::string& source, const std::string& text, const ReplyOptions& options = kFree,
                  const std::vector<Tool>& tools = kTools, FinishReason reason = FinishReason::stop_token) {
  const std::vector<std::string> segments = segments_of(text);
  const Replier replier(tokenizer_for(segments));
  const Prompt prompt = prompt_for(tokenizer_with(), source, tools);
  std::set<std::string> summaries;
  for (const std::vector<Token>& tokens : splits_of(replier.tokenizer(), segments)) {
    Player player(replier, prompt, options);
    for (const Token token : tokens) player.push(token);
    summaries.insert(summary_of(player.finish(reason)));
  }
  EXPECT_THAT(summaries, testing::SizeIs(1));
  return *summaries.begin();
}

std::string object(const std::string& name, const std::string& arguments) {
  return R"({"name": ")" + name + R"(", "arguments": )" + arguments + "}";
}

std::string hermes(const std::string& name, const std::string& arguments) {
  return "<tool_call>\n" + object(name, arguments) + "\n</tool_call>";
}

std::string xml(const std::string& name, const Merges& parameters) {
  std::string text = "<tool_call>\n<function=" + name + ">\n";
  for (const auto& [key, value] : parameters) {
    text.append("<parameter=").append(key).append(">\n").append(value).append("\n</parameter>\n");
  }
  return text + "</function>\n</tool_call>";
}

const std::string kOne = R"({"a": 1})";
const std::string kTwoCalls = R"( add{"a": 1} now{})";

// Two calls, as each template writes them.
const Merges kTurns{
    {kPlain,
     "<tool_~call>" + object("add", kOne) + "</tool_~call>\n<tool_~call>" + object("now", "{}") + "</tool_~call>"},
    {kHermes, hermes("add", kOne) + "\n" + hermes("now", "{}")},
    {kLlama, "{\"name\": \"add\", \"parameters\": {\"a\": 1}}\n{\"name\": \"now\", \"parameters\": {}}"},
    {kMistralList, "[TOOL_CALLS] [" + object("add", kOne) + ", " + object("now", "{}") + "]"},
    {kMistralList,
     "[TOOL_CALLS] [" + object("add", kOne + R"(, "id": "abcdefghi")") + ", " + object("now", "{}") + "]"},
    {kMistral, R"([TOOL_CALLS]add[ARGS]{"a": 1}[TOOL_CALLS]now[ARGS]{})"},
    {kMistralWithIds, R"([TOOL_CALLS]add[CALL_ID]abcdefgh1[ARGS]{"a": 1}[TOOL_CALLS]now[CALL_ID]abcdefgh2[ARGS]{})"},
    {kXml, xml("add", {{"a", "1"}}) + "\n" + xml("now", {})}};

TEST(ReplyParser, ReadsParallelCallsInEverySyntax) {
  for (const auto& [source, turn] : kTurns) {
    EXPECT_EQ(parse(source, turn), kTwoCalls) << turn;
    if (source == kLlama) continue;
    EXPECT_EQ(parse(source, "So.\n\n" + turn + "\n"), "So." + kTwoCalls) << turn;
  }
}

TEST(ReplyParser, IsAlwaysValidText) {
  EXPECT_EQ(parse(kHermes, "<think>🌊</think>🌊" + hermes("add_note", R"({"text": "🌊"})")),
            R"((🌊)🌊 add_note{"text": "🌊"})");
  EXPECT_EQ(parse(kXml, xml("add_note", {{"text", "🌊"}})), R"( add_note{"text": "🌊"})");
  EXPECT_EQ(parse(kHermes, "a\x80<turn>z\xF0\x9F"), "a\uFFFDz\uFFFD");
  EXPECT_EQ(parse(kHermes, "<think>\xF0</think>\x9F"), "(\uFFFD)\uFFFD");
}

TEST(ReplyParser, EndsBeforeAStopStringAndFlushesAFalseStart) {
  const ReplyOptions options{.stop_strings = {"STOP"}, .constrain_calls = false};
  EXPECT_EQ(parse(kPlain, "a STOPx", options), "a  stop=STOP");
  EXPECT_EQ(parse(kPlain, "aST", options), "aST");
  EXPECT_EQ(parse(kPlain, "aSTOP<tool_~call>" + object("now", "{}"), options), "a stop=STOP");
  EXPECT_EQ(parse(kHermes, "<think>STOP</think>ST" + hermes("add_note", R"({"text": "STOP"})") + "OP", options),
            "(STOP)ST\nOP add_note{\"text\": \"STOP\"}");
}

TEST(ReplyParser, AnUnusedStopStringDoesNotMoveTheEndOfReasoning) {
  const std::string text = "\n<think>\nWhy?\n\nSo.\n</think>\n\nYes.\n";
  EXPECT_EQ(parse(kHermes, text), "(Why?\n\nSo.)Yes.\n");
  EXPECT_EQ(parse(kHermes, text, {.stop_strings = {"So.\n</think>\n\nYes, and much more"}}), "(Why?\n\nSo.)Yes.\n");
  EXPECT_EQ(parse(kMistral, "[THINK]Why?[/THINK]Yes."), "(Why?)Yes.");
  EXPECT_EQ(parse(kPlain + "<think>\n", "Why?</think>Yes.</think>"), "(Why?)Yes.</think>");
}

TEST(ReplyParser, TextThatOnlySpellsAMarkerIsText) {
  EXPECT_EQ(parse(kHermes, "<think>a</th~ink>b</think>c<think>"), "(a</think>b)c<think>");
  EXPECT_EQ(parse(kHermes, "See <tool_~call>" + object("now", "{}")), "See <tool_call>" + object("now", "{}"));
  EXPECT_EQ(parse(kHermes, hermes("add_note", R"({"text": "</tool_call><tool_call>}\"\\"})")),
            R"( add_note{"text": "</tool_call><tool_call>}\"\\"})");
  EXPECT_EQ(parse(kHermes, hermes("now", "{}"), kFree, {}), hermes("now", "{}"));
}

TEST(ReplyParser, LosesNoProseThatLooksLikeTheStartOfACall) {
  for (const char* text : {"Use <tool_call> tags. ", "a <tool_c", R"({"name": "Bob"})", R"(So {"name": "add"})", "{"}) {
    for (const std::string& source : {kPlain, kHermes, kLlama, kXml}) EXPECT_EQ(parse(source, text), text);
  }
  EXPECT_EQ(parse(kHermes, "A" + hermes("now", "{}") + "\n\nB"), "A\nB now{}");
}

TEST(ReplyParser, TakesCallsThatAreWrittenLoosely) {
  for (const char* text : {R"(<tool_call>{"arguments":{"a": 1},"name":"add"}</tool_call><tool_call>{"name":"now"})",
                           R"(<tool_call>[{"name": "add", "arguments": "{\"a\": 1}"}, {"name": "now"}]</tool_call>)",
                           R"( {"name": "add", "parameters": {"a": 1}}; {"name": "now", "arguments": null})"}) {
    EXPECT_EQ(parse(kPlain, text), kTwoCalls) << text;
  }
  EXPECT_EQ(parse(kLlama, R"(<|python_tag|>{"name": "now", "parameters": {}})"), " now{}");
  EXPECT_EQ(parse(kXml, "So <function=add><parameter=a>1</parameter></tool_call><tool_call><function=now></function>"),
            "So" + kTwoCalls);
}

TEST(ReplyParser, RemovesOnlyOneFramingNewlineOnEachSideOfAnXmlArgument) {
  EXPECT_EQ(parse(kXml, xml("add_note", {{"text", "    x = \"<\"\n"}})), R"( add_note{"text": "    x = \"<\"\n"})");
  EXPECT_EQ(parse(kXml, xml("add_note", {{"text", "\n\n</param\n"}})), R"( add_note{"text": "\n\n</param\n"})");
  EXPECT_EQ(parse(kXml, xml("add_note", {{"text", ""}})), R"( add_note{"text": ""})");
}

TEST(ReplyParser, TheTypesOfXmlArgumentsFollowTheSchema) {
  const std::vector<Tool> tools{{"f", "", R"({"$defs": {"text": {"type": "string"}}, "properties": {
      "a": {"type": "string"}, "b": {"$ref": "#/$defs/text"}, "c": {"enum": ["true"]}, "d": {"type": "integer"},
      "e": {"type": "boolean"}, "f": {"type": ["string", "null"]}, "g": {"type": "array"},
      "h": {"anyOf": [{"type": "string"}, {"type": "integer", "minimum": 5}]}}})"}};
  const auto parsed = [&](const Merges& parameters) { return parse(kXml, xml("f", parameters), kFree, tools); };
  EXPECT_EQ(parsed({{"a", "007"}, {"b", "2e3"}, {"c", "true"}, {"d", "4"}}),
            R"( f{"a": "007", "b": "2e3", "c": "true", "d": 4})");
  EXPECT_EQ(parsed({{"e", "True"}, {"f", "None"}, {"g", "[1]"}, {"h", "5"}}),
            R"( f{"e": true, "f": null, "g": [1], "h": 5})");
  EXPECT_EQ(parsed({{"f", "4"}, {"h", "4"}}), R"( f{"f": "4", "h": "4"})");
  EXPECT_THAT(parsed({{"d", "four"}}), HasSubstr("!f: the arguments: the schema does not allow this value for 'd'"));
}

TEST(ReplyParser, ACallInReasoningCountsOnlyIfTheTurnEndsWithIt) {
  const std::string call = xml("add", {{"a", "1"}});
  EXPECT_EQ(parse(kXml, "<think>So:\n" + call), R"((So:) add{"a": 1})");
  EXPECT_EQ(parse(kXml, "<think>So:\n" + call + "\n</think>\n\n"), R"((So:) add{"a": 1})");
  EXPECT_EQ(parse(kXml, "<think>" + call + " No. " + xml("now", {})), "(" + call + " No. ) now{}");
  EXPECT_EQ(parse(kXml, "<think>" + call + "\n</think>Two."), "(" + call + ")Two.");
  EXPECT_EQ(parse(kXml, "<think>" + call + "</think>" + xml("now", {})), "(" + call + ") now{}");
  EXPECT_EQ(parse(kXml, "<think>" + call, kFree, kTools, FinishReason::max_tokens), "(" + call + ")");
}

TEST(ReplyParser, CallsInReasoningStayThereUnlessAllAreValid) {
  const std::string good = xml("add", {{"a", "1"}});
  for (const std::string& calls :
       {good + "<tool_call>", good + "<tool_call>\n<function=no", good + xml("add", {}), xml("unknown", {}) + good}) {
    EXPECT_EQ(parse(kXml, "<think>" + calls), "(" + calls + ")");
  }
  const std::string list = R"(<tool_call>[{"name": "add", "arguments": {"a": 1}}, {"n)";
  EXPECT_EQ(parse(kHermes, "<think>" + list), "(" + list + ")");
}

TEST(ReplyParser, ACallThatIsCutShortIsNeverComplete) {
  const Replier replier(tokenizer_with());
  for (const auto& [source, turn] : kTurns) {
    const std::vector<std::string> segments = segments_of(turn);
    const std::vector<Token> tokens = splits_of(replier.tokenizer(), segments).front();
    Player player(replier, prompt_for(replier.tokenizer(), source), {});
    const auto digit = std::find(tokens.rbegin(), tokens.rend(), '1').base();
    std::for_each(tokens.begin(), digit, [&](Token token) { player.push(token); });
    const Reply reply = player.finish(FinishReason::max_tokens);
    EXPECT_EQ(summary_of(reply), " !add: the reply was cut short inside the call");
    EXPECT_EQ(reply.result.reason, FinishReason::max_tokens);
  }
}

TEST(ReplyParser, StreamsArgumentsBeforeTheCallEnds) {
  const Replier replier(tokenizer_with());
  for (const auto& [source, start] : Merges{{kHermes, R"(<tool_call>{"name": "add_note", "arguments": {"text": "ab)"},
                                            {kXml, "<tool_call><function=add_note><parameter=text>\nab"}}) {
    Player player(replier, prompt_for(replier.tokenizer(), source), kFree);
    for (const Token token : replier.tokenizer().encode(start)) player.push(token);
    EXPECT_EQ(player.started().at(0).arguments, R"({"text": "ab)");
    EXPECT_THAT(player.streamed().tool_calls, testing::IsEmpty());
  }
}

TEST(ReplyParser, ReportsAnInvalidCallAndReadsOn) {
  const auto before_now = [](const std::string& call) { return parse(kHermes, call + hermes("now", "{}")); };
  EXPECT_EQ(before_now(hermes("sub", kOne)), " now{} !sub: there is no tool called 'sub'");
  EXPECT_EQ(before_now(hermes("add", "{}")), " now{} !add: the arguments: the required 'a' is missing");
  EXPECT_EQ(before_now(hermes("add", "{")), " now{} !add: the call is not well formed");
  EXPECT_EQ(before_now("<tool_call>{}</tool_call>"), " now{} !: the call has no name");
  EXPECT_THAT(before_now(hermes("add", "{a: 1}")), HasSubstr("now{} !add: the arguments: invalid JSON"));
  EXPECT_THAT(before_now(hermes("add", "[1]")), HasSubstr("now{} !add: the arguments: expected a JSON object"));
  EXPECT_EQ(parse(kHermes, kTurns[1].second, {.parallel_calls = false, .constrain_calls = false}),
            R"( add{"a": 1} !now: the reply may have only one call)");
}

// Seeded scraps of every syntax. However they are split, the result is one and the events agree with it.
TEST(ReplyParser, NonsenseGivesTheSameReplyAtEverySplit) {
  const std::vector<std::string> scraps{"<tool_call>",
                                        "</tool_call>",
                                        " <tool_~call>{",
                                        "<think>",
                                        "</think>",
                                        "[TOOL_CALLS]",
                                        "[ARGS]",
                                        "\n",
                                        " ",
                                        "é",
                                        "\xF0",
                                        "{",
                                        "}",
                                        "\"",
                                        "]",
                                        "now",
                                        "STOP",
                                        R"({"name": "now")",
                                        "<function=add_note>",
                                        "<parameter=text>",
                                        "</parameter>",
                                        "</function>"};
  std::mt19937 random(7);
  for (int round = 0; round < 140; ++round) {
    std::string text;
    for (int count = 0; count < 9; ++count) text += scraps[random() % scraps.size()];
    SCOPED_TRACE(text);
    parse(kTurns[round % kTurns.size()].first, text, {.stop_strings = {"STOP"}, .constrain_calls = false});
  }
}

TEST(ReplyParser, AnOverlongNameIsMalformedEvenIfItComesInOneToken) {
  const std::string name(1100, 'a');
  for (const auto& [source, opening, rest] : {std::tuple(kXml, "<tool_call><function=", name + "></function>"),
                                              std::tuple(kMistral, "[TOOL_CALLS]", name + "[ARGS]{}")}) {
    std::vector<std::string> markers = kMarkers;
    markers.push_back(rest);
    const Replier replier(Tokenizer(byte_vocabulary({}, kControls, markers)));
    Player player(replier, prompt_for(replier.tokenizer(), source), kFree);
    for (const Token token : replier.tokenizer().encode(opening + rest)) player.push(token);
    EXPECT_EQ(summary_of(player.finish()), " !: the call is not well formed");
  }
}

TEST(ReplyParser, IdsAreNewToTheConversationAndTheSameForTheSamePrompt) {
  const Replier replier(tokenizer_with());
  Prompt prompt = prompt_for(replier.tokenizer(), kHermes);
  const auto id = [&] {
    Player player(replier, prompt, {});
    for (const Token token : replier.tokenizer().encode(hermes("now", "{}"))) player.push(token);
    return player.finish().message.tool_calls.at(0).id;
  };
  const std::string first = id();
  EXPECT_EQ(id(), first);
  prompt.call_ids = {first};
  EXPECT_NE(id(), first);
}

TEST(ReplyParser, RawTextHasNoReasoningAndKeepsWhatCameBeforeACancellation) {
  int asked = 0;
  Reply reply;
  const Tokenizer tokenizer = tokenizer_with();
  const Request request = Replier(tokenizer).request({}, {}, {.is_cancelled = [&] { return ++asked == 2; }},
                                                     [&](Reply finished) { reply = std::move(finished); });
  EXPECT_TRUE(request.on_token(tokenizer.encode("<think>").at(0), {}));
  EXPECT_FALSE(request.on_token('a', {}));
  request.on_finish({.reason = FinishReason::stopped});
  EXPECT_EQ(summary_of(reply), "<think>a");
  EXPECT_EQ(reply.result.reason, FinishReason::cancelled);
}

TEST(ReplyParser, ATemplateThatShowsIdsGetsThemNineLong) {
  const Tokenizer tokenizer = tokenizer_with();
  const Conversation conversation{{{.role = Role::assistant, .tool_calls = {{"call_from_elsewhere", "now"}}},
                                   {.role = Role::tool, .tool_call_id = "call_from_elsewhere"}}};
  const ChatFormat format(tokenizer, kMistralWithIds + "{{ messages[-1].tool_call_id }}", {});
  const std::string text = tokenizer.decode(format.render(conversation).tokens);
  const std::string id = text.substr(text.size() - 9);
  EXPECT_THAT(text, testing::AllOf(HasSubstr("[CALL_ID]" + id + "[ARGS]"), testing::EndsWith("<turn>" + id)));
}

// The text of the tokens, up to the first that the constraint refuses.
std::string admitted(const Tokenizer& tokenizer, const Prompt& prompt, const std::vector<Token>& tokens,
                     const ReplyOptions& options) {
  Player player(Replier(tokenizer), prompt, options);
  std::string text;
  for (const Token token : tokens) {
    if (!allows(player.constraint(), token)) break;
    player.push(token);
    text += tokenizer.piece(token);
  }
  return text;
}

// `text` has a '^' before the first token that the constraint refuses, if there is one.
void expect_admits(const std::string& source, std::string text, const ReplyOptions& options = {},
                   const std::vector<Tool>& tools = kTools, std::optional<bool> thinking = std::nullopt) {
  std::string expected = text.substr(0, text.find('^'));
  std::erase(expected, '~');
  std::ranges::replace(text, '^', '~');
  const Tokenizer tokenizer = tokenizer_with();
  std::vector<Token> tokens = tokenizer.encode(text);
  std::erase(tokens, '~');
  EXPECT_EQ(admitted(tokenizer, prompt_for(tokenizer, source, tools, thinking), tokens, options), expected);
}

TEST(ReplyConstraint, AdmitsWhatEachTemplateWrites) {
  for (const auto& [source, turn] : kTurns) {
    expect_admits(source, turn + "<end>");
    expect_admits(source, turn + "<end>", {.tool_choice = ToolChoice::required});
    expect_admits(source, turn + "<end>", {.json_schema = R"({"type": "object"})"});
    expect_admits(source, turn + "^x");
    expect_admits(source, "Any \x80 prose <turn> {<tool_c<end>");
    std::string wrong = turn;
    expect_admits(source, wrong.replace(wrong.rfind('1', wrong.find("now")), 1, "^x"));
  }
}

TEST(ReplyConstraint, ACallOnceBegunIsValidForItsTool) {
  expect_admits(kHermes, "So. <tool_call>^<end>");
  expect_admits(kHermes, "<tool_call>\n{\"name\": \"ad^s");
  expect_admits(kHermes, "<tool_call>\n{\"name\": \"add\", \"arguments\": {^}");
  expect_admits(kHermes, "<tool_call>\n{\"name\": \"now\", \"arguments\": {^\"");
  expect_admits(kHermes, "<tool_call>\n" + object("now", "{}") + "\n^</tool_~call>");
  expect_admits(kPlain, R"({"name": "add", "arguments": {"a": ^"1"})");
  expect_admits(kXml, "So <function=add>\n<^/function>");
  expect_admits(kHermes, "<think><tool_call> is free here</think><tool_call>^ ");
}

TEST(ReplyConstraint, AToolWithNoPropertiesAndOneWithAHugeMaxLengthAreBothCallable) {
  expect_admits(kHermes, hermes("now", "{}") + "\n" + hermes("add_note", R"({"text": "x"})") + "<end>");
}

TEST(ReplyConstraint, RefusesATokenThatEndsASpeltOpenerAndGoesOnWrongly) {
  const Tokenizer tokenizer = tokenizer_with({{">", "["}, {">", "{"}});
  const auto after_most_of_it = [&](Token last) {
    std::vector<Token> tokens = tokenizer.encode("<<tool_call");
    tokens.insert(tokens.end(), {last, '"', 'x'});
    return admitted(tokenizer, prompt_for(tokenizer, kPlain), tokens, {});
  };
  EXPECT_EQ(after_most_of_it(256), "<<tool_call");
  EXPECT_EQ(after_most_of_it(257), "<<tool_call>{\"");
}

TEST(ReplyConstraint, FollowsTheChoiceOfTools) {
  const ReplyOptions required{.tool_choice = ToolChoice::required};
  expect_admits(kHermes, "^So", required);
  expect_admits(kHermes, "<think>So^<end>", required);
  expect_admits(kHermes, "<think>So</think>\n\n" + hermes("now", "{}") + "<end>", required);
  expect_admits(kHermes, "<think></think>\n\n^\n", required);
  expect_admits(kHermes, "<tool_call>\n{\"name\": \"^add", {.allowed_tools = {"now"}});
  expect_admits(kHermes, hermes("now", "{}") + "\n^<tool_call>", {.parallel_calls = false});
  expect_admits(kMistralList, "[TOOL_CALLS] [" + object("now", "{}") + "^,", {.parallel_calls = false});
  const ReplyOptions none{.tool_choice = ToolChoice::none};
  expect_admits(kHermes, "So ^<tool_call>", none);
  expect_admits(kPlain, "^<tool_~call>", none);
  expect_admits(kPlain, "So <b> <tool_~call^>", none);
  expect_admits(kLlama, "^{", none);
}

TEST(ReplyConstraint, ReasoningIsFreeBeforeAShapedAnswer) {
  const ReplyOptions schema{.json_schema = R"({"type": "array", "items": {"type": "string"}})"};
  expect_admits(kHermes, "<think>No [ JSON</think>\n\n[\"<tool_call>\"]<end>", schema);
  EXPECT_EQ(parse(kHermes, "<think>No</think>\n\n[\"<tool_call>{\"]", schema), "(No)[\"<tool_call>{\"]");
  expect_admits(kHermes, "<think></think>[^<end>", schema, {});
  expect_admits(kHermes, "^<think>", schema, {}, false);
  expect_admits(kPlain, "^<think>", schema, {});
  expect_admits(kPlain + "<think>", "So</think>yes^!", {.grammar = R"(root ::= "yes" | "no")"}, {});
}

TEST(ReplyConstraint, ClosesTheReasoningAtItsBudget) {
  expect_admits(kHermes, "<think>abc^d", {.reasoning_budget = 3}, {});
  expect_admits(kHermes, "<think>abc</think>defg<end>", {.reasoning_budget = 3}, {});
  expect_admits(kPlain + "<think>", "^<end>", {.reasoning_budget = 0}, {});
  const Replier replier(tokenizer_with());
  Player player(replier, prompt_for(replier.tokenizer(), kHermes), {});
  for (const Token token : replier.tokenizer().encode("<think>abc</think>de")) player.push(token);
  EXPECT_EQ(player.finish().reasoning_tokens, 3);
}

TEST(ReplyConstraint, AContinuedAnswerGoesOnInItsSchema) {
  const Tokenizer tokenizer = tokenizer_with();
  const auto continued = [&](const char* start) {
    const Prompt prompt = ChatFormat(tokenizer, kHermes, {})
                              .render({{{Role::user, "Q"}, {Role::assistant, start}}}, Ending::continuation);
    return admitted(tokenizer, prompt, tokenizer.encode("2]3"), {.json_schema = R"({"type": "array"})"});
  };
  EXPECT_EQ(continued("[1, "), "2]");
  EXPECT_THAT(error_of([&] { continued("{"); }), HasSubstr("does not fit the schema"));
}

TEST(ReplyConstraint, DraftsWhatIsForced) {
  const Replier replier(tokenizer_with());
  Player player(replier, prompt_for(replier.tokenizer(), kHermes), {});
  const auto draft_after = [&](const char* text, int limit) {
    for (const Token token : replier.tokenizer().encode(text)) player.push(token);
    return replier.tokenizer().decode(player.constraint()->expected(limit));
  };
  EXPECT_EQ(draft_after("So.", 40), "");
  EXPECT_EQ(draft_after("<tool_call>", 40), "\n{\"name\": ");
  EXPECT_EQ(draft_after("\n{\"name\": \"add\"", 40), R"(, "arguments": {"a":)");
  EXPECT_EQ(draft_after("", 3), ", \"");
}

TEST(ReplyConstraint, AnUnsupportedKeywordIsRelaxedUnlessTheToolIsStrict) {
  const std::string schema = R"({"properties": {"a": {"type": "array", "uniqueItems": true}}})";
  expect_admits(kHermes, hermes("f", R"({"a": [1, 1]})") + "<end>", {}, {{"f", "", schema}});
  EXPECT_EQ(parse(kHermes, hermes("f", R"({"a": [1, 1]})"), kFree, {{"f", "", schema}}), R"( f{"a": [1, 1]})");
  EXPECT_THAT(error_of([&] { expect_admits(kHermes, "", {}, {{"f", "", schema, true}}); }),
              testing::AllOf(HasSubstr("'f'"), HasSubstr("uniqueItems"), HasSubstr("#/properties/a")));
  expect_admits(kHermes, hermes("f", kOne) + "<end>", {}, {{"f", "", R"({"$ref": "#/nowhere"})"}});
}

TEST(ReplyConstraint, RefusesOptionsThatCannotBeMet) {
  const auto error = [](const ReplyOptions& options) {
    return error_of([&] { expect_admits(kHermes, "", options, {}); });
  };
  EXPECT_THAT(error({.tool_choice = ToolChoice::required}), HasSubstr("there are no tools"));
  EXPECT_THAT(error({.allowed_tools = {"sub"}}), HasSubstr("'sub'"));
  EXPECT_THAT(error({.json_schema = "{}", .grammar = "root ::= \"a\""}), HasSubstr("not both"));
  EXPECT_THAT(error({.json_schema = "{"}), HasSubstr("the JSON schema"));
  EXPECT_THAT(error({.reasoning_budget = -1}), HasSubstr("-1"));
}

}  // namespace
}  // namespace benthic::rig
