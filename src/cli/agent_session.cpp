#include "cli/agent_session.h"

#include <algorithm>
#include <cstdio>
#include <iostream>

#include "agent/json.h"
#include "agent/json_forms.h"
#include "base/error.h"
#include "base/log.h"
#include "base/question.h"
#include "chat/variables.h"
#include "cli/agent_printer.h"
#include "cli/image_command.h"
#include "cli/line_editor.h"
#include "cli/terminal.h"
#include "text/text_file.h"

namespace benthic {
namespace {

constexpr int kStoppedByLimit = 3;
constexpr int kInterrupted = 130;
constexpr const char* kHelp =
    "Ctrl-C stops a task. End a line with \\ to write another. /clear starts afresh; /exit or Ctrl-D leaves.\n";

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

int AgentSession::do_task(const MixedText& task) { return status_of(run(task, InterruptScope::Mode::once)); }

int AgentSession::talk_at_terminal(const MixedText& first) {
  attached_ = first.images;
  const InterruptScope between_tasks(InterruptScope::Mode::quiet);
  LineEditor editor;
  handle("/help", InterruptScope::Mode::quiet);
  for (std::optional<std::string> line = first.text; line; line = editor.read_message()) {
    try {
      if (!handle(*line, InterruptScope::Mode::quiet)) break;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::io) throw;
      const bool is_full = error.kind() == ErrorKind::context_overflow;
      notice("error: {}{}", error.what(), is_full ? " (/clear starts afresh)" : "");
    }
  }
  return 0;
}

int AgentSession::talk_through_pipe(const MixedText& first) {
  attached_ = first.images;
  std::string line = first.text;
  for (std::string bytes; handle(line, InterruptScope::Mode::once);) {
    if (finish_ == AgentFinish::cancelled || !std::getline(std::cin, bytes)) break;
    if (bytes.ends_with('\r')) bytes.pop_back();
    line = decode_text_file(bytes, "the standard input");
  }
  return status_of(finish_);
}

bool AgentSession::handle(const std::string& line, InterruptScope::Mode mode) {
  if (line == "/exit" || line == "/quit") return false;
  if (line == "/help") {
    std::fputs(kHelp, stderr);
    if (agent_.format().takes_images()) std::fputs(kImageHelp, stderr);
  } else if (const std::optional<PlacedImage> image = read_image_command(line, agent_.format())) {
    attached_.push_back(*image);
  } else if (line == "/clear") {
    attached_.clear();
    clear();
  } else if (line.find_first_not_of(" \t\n") != std::string::npos) {
    finish_ = run({line, std::exchange(attached_, {})}, mode);
  }
  return true;
}

void AgentSession::clear() {
  std::vector<Message>& messages = agent_.conversation().messages;
  const auto opening_end = std::ranges::find_if(messages, [](const Message& one) { return one.role != Role::system; });
  if (opening_end == messages.end()) return;
  messages.erase(opening_end, messages.end());
  if (options_.file.empty()) return;
  notice("{} keeps the conversation so far; the new one is not saved", std::exchange(options_.file, {}).string());
}

AgentFinish AgentSession::run(const MixedText& task, InterruptScope::Mode mode) {
  const InterruptScope interrupt(mode);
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
