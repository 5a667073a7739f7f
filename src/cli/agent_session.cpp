#include "cli/agent_session.h"

#include <algorithm>
#include <utility>

#include "agent/json.h"
#include "agent/json_forms.h"
#include "base/error.h"
#include "base/log.h"
#include "base/question.h"
#include "chat/variables.h"
#include "cli/agent_printer.h"
#include "cli/chat_loop.h"
#include "cli/terminal.h"

namespace benthic {
namespace {

constexpr int kStoppedByLimit = 3;

int status_of(AgentFinish finish) {
  if (finish == AgentFinish::answered) return 0;
  return finish == AgentFinish::cancelled ? kInterrupted : kStoppedByLimit;
}

bool changes_conversation(const AgentEvent& event) {
  return std::holds_alternative<MessageEvent>(event.detail) || std::holds_alternative<ToolResultEvent>(event.detail) ||
         std::holds_alternative<DoneEvent>(event.detail);
}

}  // namespace

AgentSession::AgentSession(Agent& agent, Options options) : agent_(agent), options_(std::move(options)) {}

int AgentSession::do_task(const MixedText& task) {
  return status_of(run(task, InterruptScope(InterruptScope::Mode::once)));
}

int AgentSession::talk(const MixedText& first) {
  AgentFinish last = AgentFinish::answered;
  const auto answer = [&](const MixedText& task, const InterruptScope& interrupt) {
    last = run(task, interrupt);
    return last != AgentFinish::cancelled;
  };
  hold_chat({agent_.format(), "a task", answer, [this] { clear(); }}, first);
  return input_is_terminal() ? 0 : status_of(last);
}

void AgentSession::clear() {
  std::vector<Message>& messages = agent_.conversation().messages;
  const auto opening_end = std::ranges::find_if(messages, [](const Message& one) { return one.role != Role::system; });
  if (opening_end == messages.end()) return;
  messages.erase(opening_end, messages.end());
  if (options_.file.empty()) return;
  notice("{} keeps the conversation so far; the new one is not saved", std::exchange(options_.file, {}).string());
}

AgentFinish AgentSession::run(const MixedText& task, const InterruptScope& interrupt) {
  AgentPrinter printer(options_.as_json);
  AgentListener listener;
  listener.on_event = [&](const AgentEvent& event) {
    if (changes_conversation(event)) save();
    printer.show(event);
  };
  listener.approve = [&](const ToolCall& call) { return approves(call, interrupt); };
  listener.is_cancelled = [&] { return interrupt.interrupted(); };
  return agent_.run(task, listener).finish;
}

bool AgentSession::approves(const ToolCall& call, const InterruptScope& interrupt) {
  if (options_.allows_all || always_allowed_.contains(call.name)) return true;
  // The arguments in full, and as the server will get them.
  const std::string question =
      fmt::format("Call {} of the MCP server '{}' with {}? [y]es, [N]o, [a]lways this tool: ", call.name,
                  options_.servers.at(call.name), dump_json(arguments_of(call)));
  const std::optional<std::string> answer =
      ask_at_terminal(one_line(question), [&] { return interrupt.interrupted(); });
  if (!answer) notice("the call to {} is refused, since there is no terminal to ask at; --yes allows it", call.name);
  if (answer == "a" || answer == "A" || answer == "always") always_allowed_.insert(call.name);
  return answer == "y" || answer == "Y" || answer == "yes" || always_allowed_.contains(call.name);
}

void AgentSession::save() const {
  if (!options_.file.empty()) save_conversation(agent_.conversation(), options_.file);
}

}  // namespace benthic
