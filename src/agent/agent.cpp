#include "agent/agent.h"

#include <algorithm>
#include <thread>

#include "agent/relay.h"
#include "agent/tool_round.h"
#include "base/error.h"
#include "base/system.h"
#include "engine/engine.h"
#include "text/utf8.h"

namespace benthic {
namespace {

constexpr double kPartingSeconds = 1;
// Of the context, results leave this much for the next reply, and this much each for what the template puts round them.
constexpr int kReplyTokens = 256;
constexpr int kFramingTokens = 32;
// So short a result costs less than the error that would replace it.
constexpr int kShortResultTokens = 64;
// Told what it may not do, a small model apologises instead of answering.
constexpr const char* kClosingNote = "\n\n(That was the last call. Answer from the results so far.)";

// A conversation from elsewhere may end while calls still wait for their results.
void close_open_calls(std::vector<Message>& messages) {
  auto results = messages.end();
  while (results != messages.begin() && std::prev(results)->role == Role::tool) --results;
  if (results == messages.begin()) return;
  std::vector<ToolCall> open = std::prev(results)->tool_calls;
  for (; results != messages.end() && !open.empty(); ++results) {
    const auto answered = std::ranges::find(open, results->tool_call_id, &ToolCall::id);
    open.erase(answered == open.end() ? open.begin() : answered);
  }
  for (const ToolCall& call : open) messages.push_back(interrupted_result(call));
}

void add_task(std::vector<Message>& messages, const MixedText& task, const TemplateAbilities& abilities) {
  if (const size_t valid = valid_utf8_prefix(task.text); valid < task.text.size()) {
    fail(ErrorKind::invalid_argument, "the task is not UTF-8 at byte {}", valid);
  }
  close_open_calls(messages);
  const Role last = messages.empty() ? Role::system : messages.back().role;
  if (task.empty()) {
    if (last == Role::user || last == Role::tool) return;
    fail(ErrorKind::invalid_argument, "the task is empty, and the conversation has none that lacks an answer");
  }
  // A template that insists on taking turns does not count calls as the assistant's turn.
  if (last == Role::tool && !abilities.repeated_user) messages.push_back({Role::assistant, "(Interrupted.)"});
  messages.push_back({.text = task.text, .images = task.images});
}

}  // namespace

void AgentOptions::validate() const {
  const auto require = [](bool holds, const char* name, auto value, const char* range) {
    if (!holds) fail(ErrorKind::invalid_argument, "the agent's {} is {}, and must be {}", name, value, range);
  };
  require(max_rounds >= 1, "max_rounds", max_rounds, "at least 1");
  require(max_calls >= 1, "max_calls", max_calls, "at least 1");
  require(max_repeats >= 0, "max_repeats", max_repeats, "at least 0");
  require(tool_timeout_seconds > 0, "tool_timeout_seconds", tool_timeout_seconds, "above 0");
  require(max_result_bytes >= 1, "max_result_bytes", max_result_bytes, "at least 1");
}

// The rounds of one task. Between any two events the conversation is well formed, so a listener may save it.
class Agent::Run {
 public:
  Run(Agent& agent, Observer& observer)
      : agent_(agent),
        messages_(agent.conversation_.messages),
        observer_(observer),
        options_(agent.options_),
        stepper_([&engine = agent.engine_](const std::stop_token& stop) { engine.serve(stop); }) {}

  AgentResult to_the_end() {
    std::optional<AgentFinish> finish;
    while (!finish) finish = observer_.is_cancelled() ? AgentFinish::cancelled : round();
    totals_.finish = *finish;
    totals_.rounds = observer_.round();
    return totals_;
  }

 private:
  // None if another round is to follow.
  std::optional<AgentFinish> round() {
    const Prompt prompt = agent_.format_.render(agent_.conversation_);
    if (observer_.round() > 0 && room_after(prompt.tokens.size()) <= 0) return AgentFinish::context_full;
    observer_.begin_round();
    auto [reply, cycled] = relay_reply(agent_.engine_, agent_.replier_, prompt, options_, observer_);
    const FinishReason reason = reply.result.reason;
    totals_.reused += reply.result.reused;
    totals_.computed += reply.result.computed;
    totals_.generated += static_cast<int>(reply.result.tokens.size());

    // Calls whose results nobody could read are not made.
    if (observer_.is_cancelled() || reason == FinishReason::context_full) {
      reply.message.tool_calls.clear();
      reply.invalid_calls.clear();
    }
    const ToolRound calls(reply, agent_.tools_, options_, agent_.conversation_);
    reply.message.tool_calls = calls.calls();
    add_message(prompt, reply);
    calls.announce(observer_, totals_);
    if (reply.message.tool_calls.empty()) {
      totals_.text = reply.message.text;
      // The run does not wait for idle work. Whoever steps the engine next does it.
      stepper_ = {};
      if (messages_.back().role == Role::assistant) {
        Replier::prepare_next_turn(agent_.engine_, agent_.format_, agent_.conversation_, prompt, reply, options_.reply);
      }
      return finish_of(reason, cycled);
    }

    const size_t count = reply.message.tool_calls.size();
    const ResultShaper shaper(agent_.replier_.tokenizer(), agent_.format_,
                              result_limits(prompt.tokens.size() + reply.result.tokens.size(), count));
    const bool learnt = calls.run(*agent_.threads_, observer_, shaper, known_, std::span(messages_).last(count));
    if (!observer_.is_cancelled()) plan_next_round(learnt);
    return std::nullopt;
  }

  void add_message(const Prompt& prompt, const Reply& reply) {
    const Message& message = reply.message;
    if (message.text.empty() && message.tool_calls.empty() && reply.result.reason == FinishReason::cancelled) return;
    messages_.push_back(message);
    for (const ToolCall& call : message.tool_calls) messages_.push_back(interrupted_result(call));
    observer_.tell(MessageEvent{message, prompt.tokens, reply.result});
  }

  AgentFinish finish_of(FinishReason reason, bool cycled) {
    if (observer_.is_cancelled()) return AgentFinish::cancelled;
    if (cycled) return AgentFinish::repeating;
    if (reason == FinishReason::context_full) return AgentFinish::context_full;
    if (reason == FinishReason::max_tokens) return AgentFinish::max_tokens;
    return ending_;
  }

  void plan_next_round(bool learnt) {
    repeats_ = learnt ? 0 : repeats_ + 1;
    if (observer_.round() >= options_.max_rounds) ending_ = AgentFinish::round_limit;
    if (options_.max_repeats > 0 && repeats_ >= options_.max_repeats) ending_ = AgentFinish::repeating;
    const bool must_answer = ending_ != AgentFinish::answered;
    options_.reply.tool_choice = must_answer ? ToolChoice::none : ToolChoice::automatic;
    // A message of its own would make some templates rewrite the whole task, and others refuse it.
    if (must_answer) messages_.back().text += kClosingNote;
  }

  int64_t room_after(size_t tokens) const {
    const int64_t context = agent_.engine_.context();
    return options_.reply.request.context_shift ? context / 2 : context - static_cast<int64_t>(tokens);
  }

  // Equal shares, so that no result depends on which call ends first.
  ResultLimits result_limits(size_t tokens, size_t calls) const {
    const int64_t share = (room_after(tokens) - kReplyTokens) / static_cast<int64_t>(calls) - kFramingTokens;
    return {options_.max_result_bytes, static_cast<size_t>(std::max<int64_t>(share, kShortResultTokens))};
  }

  Agent& agent_;
  std::vector<Message>& messages_;
  Observer& observer_;
  AgentOptions options_;  // with this round's choice of tools
  AgentResult totals_;
  KnownResults known_;
  int repeats_ = 0;
  AgentFinish ending_ = AgentFinish::answered;  // what a reply without calls will mean
  std::jthread stepper_;
};

Agent::Agent(Engine& engine, const Replier& replier, const ChatFormat& format, ToolRegistry tools, AgentOptions options,
             Conversation conversation)
    : engine_(engine),
      replier_(replier),
      format_(format),
      tools_(std::move(tools)),
      options_(std::move(options)),
      conversation_(std::move(conversation)),
      threads_(std::make_shared<CallThreads>()) {
  options_.validate();
}

Agent::~Agent() { wait_for_calls(kPartingSeconds); }

AgentResult Agent::run(const MixedText& task, const AgentListener& listener, std::stop_token stop) {
  if (running_) fail(ErrorKind::invalid_argument, "the agent is running a task already; use another agent");
  options_.validate();
  const double start = seconds_now();
  std::vector<Message>& messages = conversation_.messages;
  const size_t without_task = messages.size();
  add_task(messages, task, format_.chat_template().abilities());
  const size_t with_task = messages.size();
  conversation_.tools = tools_.definitions();

  Observer observer(listener, std::move(stop));
  AgentResult result;
  running_ = true;
  try {
    result = Run(*this, observer).to_the_end();
  } catch (...) {
    running_ = false;
    if (messages.size() == with_task) messages.resize(without_task);
    throw;
  }
  running_ = false;
  result.seconds = seconds_now() - start;
  observer.tell(DoneEvent{result});
  return result;
}

bool Agent::wait_for_calls(double seconds) { return threads_->wait(seconds); }

}  // namespace benthic
