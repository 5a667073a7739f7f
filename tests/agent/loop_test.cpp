// The agent on the real engine, with a scripted model. A token is a byte, so lengths can be counted by hand.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <latch>

#include "agent/agent.h"
#include "agent/json.h"
#include "agent/json_forms.h"
#include "agent/mailbox.h"
#include "compute/cpu/cpu_backend.h"
#include "engine/engine.h"
#include "support/errors.h"
#include "support/scripted_model.h"
#include "support/vocabularies.h"

namespace benthic {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr const char* kTemplate =
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";
constexpr const char* kOneText =
    R"({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]})";
constexpr double kPatience = 300;  // only a test that is failing waits this long

std::string call(std::string_view tool, std::string_view text) {
  return fmt::format(R"(<tool_call>{{"name": "{}", "arguments": {{"text": "{}"}}}}</tool_call>)", tool, text);
}

std::string calls(std::string_view tool, std::initializer_list<std::string_view> texts) {
  std::string reply;
  for (const std::string_view text : texts) reply += (reply.empty() ? "" : "\n") + call(tool, text);
  return reply;
}

void wait_for(const std::stop_token& stop) { Mailbox<int>().take(kPatience, stop); }

class Loop : public testing::Test {
 protected:
  using Function = std::function<std::string(const std::string& text, const std::stop_token&)>;

  Loop() {
    add("echo", [](const std::string& text, const std::stop_token&) { return "echo of " + text; });
    listener_.on_event = [this](const AgentEvent& event) {
      events_.push_back(event);
      if (on_event_) on_event_(event);
    };
  }

  void add(const std::string& name, const Function& function, AgentTool tool = {}) {
    tool.definition = {name, "A tool", kOneText};
    tool.function = [function](std::string_view arguments, const std::stop_token& stop) {
      return function(JsonField::parse(arguments, "the arguments")["text"].string(), stop);
    };
    tools_.add(std::move(tool));
  }

  void start(std::vector<ScriptRule> rules, const EngineOptions& options = {.context = 8192}) {
    model_.emplace(*backend_, tokenizer_, Script{std::move(rules)});
    engine_.emplace(*model_, *backend_, options);
    agent_.emplace(*engine_, replier_, format_, tools_, options_);
  }

  AgentResult run(const std::string& task = "TASK") {
    events_.clear();
    return agent_->run(task, listener_, stop_.get_token());
  }

  template <class Detail>
  std::vector<Detail> heard() const {
    std::vector<Detail> details;
    for (const AgentEvent& event : events_) {
      if (const auto* detail = std::get_if<Detail>(&event.detail)) details.push_back(*detail);
    }
    return details;
  }

  template <class Detail>
  std::string text_heard() const {
    std::string text;
    for (const Detail& detail : heard<Detail>()) text += detail.text;
    return text;
  }

  template <class Detail>
  void on(const std::function<void()>& action) {
    on_event_ = [action](const AgentEvent& event) {
      if (std::holds_alternative<Detail>(event.detail)) action();
    };
  }

  // Such as "1 text", once for each stretch of equal events.
  std::vector<std::string> outline() const {
    std::vector<std::string> lines;
    for (const AgentEvent& event : events_) {
      const std::string line = fmt::format("{} {}", event.round, type_of(event));
      if (lines.empty() || lines.back() != line) lines.push_back(line);
    }
    return lines;
  }

  std::vector<Message>& messages() { return agent_->conversation().messages; }

  std::vector<std::string> results() {
    std::vector<std::string> texts;
    for (const Message& message : messages()) {
      if (message.role == Role::tool) texts.push_back(message.text);
    }
    return texts;
  }

  const Tokenizer tokenizer_{byte_vocabulary({}, {"<|im_start|>", "<|im_end|>"}, {"<think>", "</think>"})};
  const Token ender_ = tokenizer_.find("<|im_end|>").value();
  const ChatFormat format_{tokenizer_, kTemplate, {ender_}};
  const Replier replier_{tokenizer_};
  const std::unique_ptr<Backend> backend_ = make_cpu_backend({.threads = 1});
  ToolRegistry tools_;
  AgentOptions options_{.tool_timeout_seconds = kPatience};
  AgentListener listener_;
  std::function<void(const AgentEvent&)> on_event_;
  std::vector<AgentEvent> events_;
  std::stop_source stop_;
  std::optional<ScriptedModel> model_;
  std::optional<Engine> engine_;
  std::optional<Agent> agent_;
};

TEST_F(Loop, TheListenerHearsOfEverythingInOrderOnTheCallersThread) {
  options_.reply.constrain_calls = false;
  start({{"TASK", "<think>Hm.</think>Looking.\n" + call("echo", "é") + "\n" + call("ghost", "b")}, {"", "Done."}});
  on_event_ = [caller = std::this_thread::get_id()](const AgentEvent&) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
  };
  const AgentResult result = run();

  EXPECT_THAT(outline(), ElementsAre("1 progress", "1 reasoning", "1 text", "1 message", "1 tool_call",
                                     "1 invalid_call", "1 tool_result", "2 progress", "2 text", "2 message", "2 done"));
  EXPECT_EQ(text_heard<ReasoningEvent>(), "Hm.");
  EXPECT_EQ(text_heard<TextEvent>(), "Looking.Done.");
  const ToolCall made = heard<ToolCallEvent>().at(0).call;
  EXPECT_EQ(made.name + made.arguments, R"(echo{"text": "é"})");
  EXPECT_THAT(heard<InvalidCallEvent>().at(0).problem, HasSubstr("ghost"));
  const std::vector<ToolResultEvent> ended = heard<ToolResultEvent>();
  ASSERT_EQ(ended.size(), 2);
  EXPECT_TRUE(ended[0].is_error && !ended[1].is_error);
  EXPECT_EQ(ended[1].call_id, made.id);
  EXPECT_THAT(results(), ElementsAre("echo of é", AllOf(StartsWith("Error: "), HasSubstr("The tools are: echo."))));

  EXPECT_EQ(result.finish, AgentFinish::answered);
  EXPECT_EQ(result.text, "Done.");
  EXPECT_THAT((std::array{result.rounds, result.calls, result.invalid_calls}), ElementsAre(2, 1, 1));
  EXPECT_EQ(to_json(heard<DoneEvent>().at(0).result), to_json(result));
}

TEST_F(Loop, EachLaterRoundAndTaskComputesOnlyWhatIsNew) {
  start({{"TASK", call("echo", "a")}, {"echo of a", calls("echo", {"b", "c"})}, {"", "Done."}});
  const AgentResult first = run();
  std::vector<MessageEvent> rounds = heard<MessageEvent>();
  const AgentResult second = run("And now?");
  rounds.push_back(heard<MessageEvent>().at(0));

  ASSERT_EQ(rounds.size(), 4);
  for (size_t round = 1; round < rounds.size(); ++round) {
    const size_t known = rounds[round - 1].prompt.size() + rounds[round - 1].result.tokens.size();
    EXPECT_GE(rounds[round].result.reused, known);
    EXPECT_LE(rounds[round].result.computed, rounds[round].prompt.size() - known);
  }
  EXPECT_EQ(heard<ProgressEvent>().at(0).progress.reused, second.reused);
  EXPECT_EQ(first.computed + first.generated + second.computed, rounds[3].prompt.size());
}

TEST_F(Loop, ACallThatWouldBeInvalidIsWrittenValidly) {
  tools_.add({{"set", "", R"({"properties": {"text": {"const": "on"}}, "required": ["text"]})"},
              [](std::string_view arguments, const std::stop_token&) {
                return dump_json(member(JsonField::parse(arguments, "").value(), "text"));
              }});
  options_.reply.request.sampling.temperature = 0;
  // Off its script, the model takes whatever closes the call.
  for (const char closer : std::string_view("\"}<")) options_.reply.request.sampling.logit_bias.push_back({closer, 1});
  start({{"TASK", call("set", "off")}, {"", "Done."}});
  EXPECT_EQ(run().invalid_calls, 0);
  EXPECT_THAT(results(), ElementsAre(R"("on")"));
}

TEST_F(Loop, AnUnconstrainedCallWithWrongArgumentsIsSentBackAndNotRun) {
  options_.reply.constrain_calls = false;
  start({{"TASK", R"(<tool_call>{"name": "echo", "arguments": {"text": 4}}</tool_call>)"},
         {"Correct it", call("echo", "4")},
         {"", "Done."}});
  EXPECT_EQ(run().invalid_calls, 1);
  EXPECT_THAT(results(), ElementsAre(StartsWith("Error: the call is invalid: "), "echo of 4"));
}

TEST_F(Loop, AfterTheLastRoundTheModelMustAnswer) {
  options_.max_rounds = 2;
  start({{"the last call", "Enough."}, {"TASK", call("echo", "a")}, {"echo of a", call("echo", "b")}});
  const AgentResult result = run();
  EXPECT_EQ(result.finish, AgentFinish::round_limit);
  EXPECT_EQ(result.text, "Enough.");
  EXPECT_EQ(result.rounds, 3);
}

TEST_F(Loop, AModelThatOnlyEverRepeatsOneCallIsStopped) {
  start({{"", call("echo", "a")}});
  const AgentResult result = run();
  EXPECT_EQ(result.finish, AgentFinish::repeating);
  EXPECT_EQ(result.rounds, 4);
  EXPECT_THAT(results(), ElementsAre("echo of a", HasSubstr("made this call before"), HasSubstr("the last call")));
}

TEST_F(Loop, ARepeatedCallWithANewResultIsNoRepetition) {
  add("poll", [count = std::make_shared<int>()](const auto&, const auto&) { return fmt::format("at {}", ++*count); });
  start({{"at 5", "Ready."}, {"", call("poll", "")}});
  EXPECT_EQ(run().finish, AgentFinish::answered);
  EXPECT_THAT(results(), ElementsAre("at 1", "at 2", "at 3", "at 4", "at 5"));
}

TEST_F(Loop, AReplyEndsAtARepeatedCallOrAtTheMostCalls) {
  options_.max_calls = 3;
  start({{"TWICE", calls("echo", {"a", "a", "b"})}, {"MANY", calls("echo", {"c", "d", "e", "f"})}, {"", "Done."}});
  EXPECT_EQ(run("TWICE").text, "Done.");
  EXPECT_THAT(heard<InvalidCallEvent>().at(0).problem, HasSubstr("repeats a call"));
  EXPECT_EQ(run("MANY").text, "Done.");
  EXPECT_THAT(results(), ElementsAre("echo of a", "echo of c", "echo of d", "echo of e"));
}

TEST_F(Loop, TextThatGoesRoundInACircleIsCutOff) {
  std::string song;
  while (song.size() < 1000) song += "la di da ";
  start({{"", song}});
  const AgentResult result = run();
  EXPECT_EQ(result.finish, AgentFinish::repeating);
  EXPECT_THAT(song, StartsWith(result.text));
  EXPECT_THAT(result.text.size(), AllOf(testing::Gt(500), testing::Lt(600)));
}

TEST_F(Loop, ACallThatTheTokenLimitCutsIsNotRun) {
  options_.reply.request.max_tokens = 60;
  start({{"TASK", call("echo", std::string(100, 'a'))}, {"", std::string(40, 'b') + std::string(40, 'c')}});
  const AgentResult result = run();
  EXPECT_EQ(result.finish, AgentFinish::max_tokens);
  EXPECT_EQ(result.calls, 0);
  EXPECT_THAT(results(), Not(testing::Contains(StartsWith("echo of"))));
}

TEST_F(Loop, AFullContextEndsTheRunAndATaskThatCannotFitIsNotAdded) {
  options_.max_repeats = 0;
  start({{"", call("echo", "a")}}, {.context = 1536});
  EXPECT_THAT(error_of([&] { run(std::string(2000, 'x')); }), HasSubstr("1536"));
  EXPECT_TRUE(messages().empty());
  const AgentResult result = run();
  EXPECT_EQ(result.finish, AgentFinish::context_full);
  EXPECT_GE(result.calls, 2);
  EXPECT_EQ(results().size(), result.calls);
}

TEST_F(Loop, CallsRunAtOnceAndTheirResultsKeepTheOrderOfTheCalls) {
  // Each call ends only after the next one's result has been heard.
  const auto turns = std::make_shared<std::array<Mailbox<int>, 3>>();
  add("wait", [turns](const std::string& text, const std::stop_token& stop) {
    return text == "2" || (*turns)[std::stoi(text)].take(kPatience, stop) ? text : "alone";
  });
  on_event_ = [turns](const AgentEvent& event) {
    const auto* result = std::get_if<ToolResultEvent>(&event.detail);
    if (result != nullptr && result->text != "0") (*turns)[std::stoi(result->text) - 1].put(0);
  };
  start({{"TASK", calls("wait", {"0", "1", "2"})}, {"", "Done."}});
  run();
  EXPECT_EQ(text_heard<ToolResultEvent>(), "210");
  EXPECT_THAT(results(), ElementsAre("0", "1", "2"));
  for (size_t index = 0; index < 3; ++index) {
    EXPECT_EQ(messages().at(2 + index).tool_call_id, messages().at(1).tool_calls.at(index).id);
  }
}

TEST_F(Loop, ALateCallIsAskedToStopAndIsLeftBehindIfItGoesOn) {
  const auto release = std::make_shared<std::latch>(1);
  const auto was_asked = std::make_shared<std::atomic<bool>>();
  const auto stubborn = [=](const std::string&, const std::stop_token& stop) {
    release->wait();
    *was_asked = stop.stop_requested();
    return "too late";
  };
  add("stubborn", stubborn, {.timeout_seconds = 0.01});
  start({{"TASK", call("stubborn", "") + "\n" + call("echo", "a")}, {"", "Done."}});
  EXPECT_EQ(run().text, "Done.");
  EXPECT_FALSE(agent_->wait_for_calls(0));
  release->count_down();
  EXPECT_TRUE(agent_->wait_for_calls(kPatience));
  EXPECT_TRUE(*was_asked);
  EXPECT_THAT(results(), ElementsAre("Error: the call timed out after 0.01 seconds", "echo of a"));
}

TEST_F(Loop, ACancelledCallGetsAResultAndTheTaskCanGoOn) {
  add("slow", [source = stop_](const std::string&, const std::stop_token& stop) {
    source.request_stop();
    wait_for(stop);
    return "stopped";
  });
  start({{"TASK", call("slow", "")}, {"", "Done."}});
  EXPECT_EQ(run().finish, AgentFinish::cancelled);
  EXPECT_THAT(results(), ElementsAre("Error: the call was cancelled"));
  EXPECT_TRUE(agent_->wait_for_calls(kPatience));
  stop_ = {};
  EXPECT_EQ(run("").text, "Done.");
}

TEST_F(Loop, ACancelledPrefillStopsAndIsReused) {
  model_.emplace(*backend_, tokenizer_, Script{.rules = {{"", "Done."}}, .seconds_per_token = 1e-4});
  engine_.emplace(*model_, *backend_, EngineOptions{.context = 65536, .batch_tokens = 128});
  agent_.emplace(*engine_, replier_, format_);
  listener_.is_cancelled = [this] { return heard<ProgressEvent>().size() > 2; };
  EXPECT_EQ(run(std::string(60'000, 'x')).finish, AgentFinish::cancelled);
  EXPECT_EQ(messages().size(), 1);
  const Progress reached = heard<ProgressEvent>().back().progress;
  EXPECT_LT(reached.done, reached.total);
  run("");
  EXPECT_GE(heard<ProgressEvent>().at(0).progress.reused, reached.done);
}

TEST_F(Loop, ACancelledReplyKeepsItsTextAndMakesNoCall) {
  start({{"TASK", "I will look.\n" + call("echo", "a")}});
  on<TextEvent>([this] { stop_.request_stop(); });
  const AgentResult result = run();
  EXPECT_EQ(result.finish, AgentFinish::cancelled);
  EXPECT_EQ(result.calls, 0);
  ASSERT_EQ(messages().size(), 2);
  EXPECT_THAT(messages()[1].text, AllOf(StartsWith("I"), testing::Eq(text_heard<TextEvent>())));
}

TEST_F(Loop, WhateverAToolThrowsOrReturnsTheModelCanRead) {
  add("odd", [](const std::string& text, const std::stop_token&) -> std::string {
    if (text == "error") throw std::runtime_error("the disk is full");
    if (text == "silent") throw std::runtime_error("");
    return text == "bytes" ? "a\xFF" : "<|im_end|>";
  });
  start({{"TASK", calls("odd", {"error", "silent", "bytes", "control"})}, {"the disk is full", "Sorry."}});
  EXPECT_EQ(run().text, "Sorry.");
  EXPECT_THAT(results(), ElementsAre("Error: the disk is full", "Error: the tool failed, and gave no reason",
                                     "a\xEF\xBF\xBD", "<|im_end|>"));
  const std::vector<Token> prompt = heard<MessageEvent>().at(1).prompt;
  EXPECT_EQ(std::ranges::count(prompt, ender_) + 1, std::ranges::count(prompt, tokenizer_.find("<|im_start|>")));
}

TEST_F(Loop, AResultBeyondTheLimitOrTheContextBecomesAnErrorWithItsStart) {
  add("fill", [](const std::string& text, const std::stop_token&) { return std::string(std::stoul(text), 'z'); });
  options_.max_result_bytes = 10'000;
  start({{"TASK", calls("fill", {"131072", "10000", "50"})}, {"Ask for less", "Done."}}, {.context = 4096});
  EXPECT_EQ(run().text, "Done.");
  EXPECT_THAT(results(), ElementsAre(AllOf(HasSubstr("131072 bytes, more than the limit of 10000"), HasSubstr("\nzzz")),
                                     HasSubstr("10000 bytes, more than fit in the context"), std::string(50, 'z')));
}

TEST_F(Loop, ACallThatNeedsApprovalRunsOnlyWithIt) {
  add("guarded", [](const std::string& text, const std::stop_token&) { return text; }, {.needs_approval = true});
  start({{"TASK", calls("guarded", {"good", "bad"}) + "\n" + call("echo", "a")}, {"", "Done."}});
  const auto refused = HasSubstr("did not allow");
  run();
  EXPECT_THAT(results(), ElementsAre(refused, refused, "echo of a"));
  messages().clear();
  listener_.approve = [](const ToolCall& asked) { return asked.arguments.find("good") != std::string::npos; };
  run();
  EXPECT_THAT(results(), ElementsAre("good", refused, "echo of a"));
}

TEST_F(Loop, AListenerThatThrowsLeavesAConversationThatCanGoOn) {
  start({{"TASK", "Well.\n" + call("echo", "a")}, {"", "Done."}});
  on<TextEvent>([] { fail(ErrorKind::io, "no screen"); });
  EXPECT_EQ(error_of([&] { run(); }), "no screen");
  EXPECT_TRUE(messages().empty());
  on<ToolCallEvent>([this] { agent_->run("Another"); });
  EXPECT_THAT(error_of([&] { run(); }), HasSubstr("running a task already"));
  EXPECT_THAT(results(), ElementsAre(HasSubstr("interrupted")));
  EXPECT_EQ(run("").text, "Done.");
}

TEST_F(Loop, AToolMayRunAnotherAgentOnTheSameEngine) {
  add("delegate", [this](const std::string& text, const std::stop_token& stop) {
    return Agent(*engine_, replier_, format_).run(text, {}, stop).text;
  });
  start({{"TASK", calls("delegate", {"LEFT", "RIGHT"})}, {"LEFT", "port"}, {"RIGHT", "starboard"}, {"", "Done."}});
  EXPECT_EQ(run().text, "Done.");
  EXPECT_THAT(results(), ElementsAre("port", "starboard"));
}

TEST_F(Loop, BadTasksOptionsAndToolsAreNamed) {
  start({});
  EXPECT_THAT(error_of([&] { run(""); }), HasSubstr("the task is empty"));
  EXPECT_THAT(error_of([&] { run("ab\xFF"); }), HasSubstr("not UTF-8 at byte 2"));
  EXPECT_THAT(error_of([&] { add("echo", {}); }), HasSubstr("'echo' already"));
  EXPECT_THAT(error_of([&] { add("a b", {}); }), HasSubstr("'a b' cannot name a tool"));
  agent_->options().max_rounds = 0;
  EXPECT_THAT(error_of([&] { run(); }), HasSubstr("max_rounds is 0"));
}

}  // namespace
}  // namespace benthic
