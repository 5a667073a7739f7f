#include "chat/adapt.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "chat/variables.h"
#include "text/jinja/print.h"

namespace benthic {
namespace {

// Check a change of wording with bench/agent-tasks. A small model imitates a tag around results, and repeats its call
// unless they end with a question.
constexpr const char* kHowToCall =
    "\nAnswer general questions yourself, in plain words. Only when you need one of the tools, reply with "
    "<tool_call>{\"name\": ..., \"arguments\": {...}}</tool_call>.";
constexpr const char* kAfterResults = "\nSo what is the answer? Tell me in plain words, unless you need more.";
constexpr const char* kAfterErrors = "\nThat failed. Try a different call, or tell me what went wrong.";

void append(Message& message, const Message& more, const char* separator) {
  const auto is_empty = [](const Message& one) { return one.text.empty() && one.images.empty(); };
  if (!is_empty(message) && !is_empty(more)) message.text += separator;
  for (const auto& [offset, image] : more.images) message.images.push_back({message.text.size() + offset, image});
  message.text += more.text;
}

void list_tools_in_system_message(Conversation& conversation) {
  std::string list = "You can call these tools:\n";
  for (const Tool& tool : conversation.tools) list += jinja::to_json(function_of(tool)).bytes() + "\n";
  list += kHowToCall;
  std::vector<Message>& messages = conversation.messages;
  if (messages.empty() || messages.front().role != Role::system) messages.insert(messages.begin(), {Role::system});
  append(messages.front(), {.text = list}, "\n\n");
  conversation.tools.clear();
}

// Between more quotes than it has in a row, so that it cannot seem to end early.
Message fenced(const Message& result) {
  size_t length = 3;
  size_t run = 0;
  for (const char character : result.text) {
    run = character == '"' ? run + 1 : 0;
    length = std::max(length, run + 1);
  }
  const std::string fence(length, '"');
  Message message{Role::user, "The call returned:\n" + fence + "\n"};
  append(message, result, "");
  message.text += "\n" + fence;
  return message;
}

void write_calls_as_text(std::vector<Message>& messages) {
  bool all_failed = true;  // of this round's results so far
  bool has_retried = false;
  for (size_t index = 0; index < messages.size(); ++index) {
    Message& message = messages[index];
    for (const ToolCall& call : std::exchange(message.tool_calls, {})) {
      const jinja::Map body{{"name", call.name}, {"arguments", arguments_of(call)}};
      append(message, {.text = "<tool_call>" + jinja::to_json(body).bytes() + "</tool_call>"}, "\n");
    }
    if (message.role == Role::user) has_retried = false;
    if (message.role != Role::tool) continue;
    all_failed = all_failed && message.text.starts_with("Error: ");
    message = fenced(message);
    if (index + 1 < messages.size() && messages[index + 1].role == Role::tool) continue;
    message.text += all_failed && !has_retried ? kAfterErrors : kAfterResults;
    has_retried = std::exchange(all_failed, true);
  }
}

// The calls of one message that have had no turn yet.
class WaitingCalls {
 public:
  explicit WaitingCalls(std::vector<ToolCall> calls = {}) {
    for (ToolCall& call : calls) {
      by_id_.emplace(call.id, by_place_.size());
      by_place_.emplace(by_place_.size(), std::move(call));
    }
  }

  bool empty() const { return by_place_.empty(); }
  Message take_first() { return take(by_place_.begin()->second.id); }

  // The first with this id, or else the very first.
  Message take(const std::string& id) {
    auto found = by_id_.lower_bound({id, 0});
    if (found == by_id_.end() || found->first != id) found = by_id_.lower_bound({by_place_.begin()->second.id, 0});
    const size_t place = by_id_.extract(found).value().second;
    return {.role = Role::assistant, .tool_calls = {std::move(by_place_.extract(place).mapped())}};
  }

 private:
  std::map<size_t, ToolCall> by_place_;
  std::set<std::pair<std::string, size_t>> by_id_;
};

// Each of several calls gets a turn of its own, just before its result.
std::vector<Message> one_call_a_turn(std::vector<Message> messages) {
  std::vector<Message> result;
  WaitingCalls waiting;
  for (Message& message : messages) {
    if (message.role == Role::tool && !waiting.empty()) result.push_back(waiting.take(message.tool_call_id));
    while (message.role != Role::tool && !waiting.empty()) result.push_back(waiting.take_first());
    if (message.tool_calls.size() > 1) {
      waiting = WaitingCalls(std::exchange(message.tool_calls, {}));
      if (message.text.empty() && message.reasoning.empty() && message.images.empty()) continue;
    }
    result.push_back(std::move(message));
  }
  while (!waiting.empty()) result.push_back(waiting.take_first());
  return result;
}

}  // namespace

Conversation adapt(Conversation conversation, const TemplateAbilities& abilities) {
  if (!abilities.tool_list && !conversation.tools.empty()) list_tools_in_system_message(conversation);
  if (!abilities.parallel_calls) conversation.messages = one_call_a_turn(std::move(conversation.messages));
  if (!abilities.tool_calls) write_calls_as_text(conversation.messages);
  std::vector<Message>& adapted = conversation.messages;
  for (Message& message : std::exchange(conversation.messages, {})) {
    const bool extends_first_system = message.role == Role::system && !abilities.late_system && adapted.size() == 1 &&
                                      adapted.front().role == Role::system;
    const bool keeps_system_role = extends_first_system || (adapted.empty() ? abilities.system : abilities.late_system);
    if (message.role == Role::system && !keeps_system_role) message.role = Role::user;
    const bool repeats_user = message.role == Role::user && !adapted.empty() && adapted.back().role == Role::user;
    if (extends_first_system || (repeats_user && !abilities.repeated_user)) {
      append(adapted.back(), message, "\n\n");
    } else {
      adapted.push_back(std::move(message));
    }
  }
  return conversation;
}

}  // namespace benthic
