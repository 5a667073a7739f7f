#include "chat/adapt.h"

#include "chat/variables.h"
#include "text/jinja/print.h"

namespace benthic {
namespace {

void add_paragraph(std::string& text, const std::string& paragraph, const char* separator = "\n\n") {
  if (!text.empty() && !paragraph.empty()) text += separator;
  text += paragraph;
}

void list_tools_in_system_message(Conversation& conversation) {
  std::string list = "You can call these tools:\n";
  for (const Tool& tool : conversation.tools) list += jinja::to_json(function_of(tool)).bytes() + "\n";
  list += "\nTo call one, reply with <tool_call>{\"name\": ..., \"arguments\": {...}}</tool_call>. ";
  list += "Its result will come back inside <tool_response>.";
  std::vector<Message>& messages = conversation.messages;
  if (messages.empty() || messages.front().role != Role::system) messages.insert(messages.begin(), {Role::system});
  add_paragraph(messages.front().text, list);
  conversation.tools.clear();
}

void write_calls_as_text(Message& message) {
  for (const ToolCall& call : std::exchange(message.tool_calls, {})) {
    const jinja::Map body{{"name", call.name}, {"arguments", arguments_of(call)}};
    add_paragraph(message.text, "<tool_call>" + jinja::to_json(body).bytes() + "</tool_call>", "\n");
  }
  if (message.role == Role::tool) message = {Role::user, "<tool_response>\n" + message.text + "\n</tool_response>"};
}

}  // namespace

Conversation adapt(Conversation conversation, const TemplateAbilities& abilities) {
  if (!abilities.tool_list && !conversation.tools.empty()) list_tools_in_system_message(conversation);
  std::vector<Message>& adapted = conversation.messages;
  for (Message& message : std::exchange(conversation.messages, {})) {
    if (!abilities.tool_calls) write_calls_as_text(message);
    const bool extends_first_system = message.role == Role::system && !abilities.late_system && adapted.size() == 1 &&
                                      adapted.front().role == Role::system;
    const bool keeps_system_role = extends_first_system || (adapted.empty() ? abilities.system : abilities.late_system);
    if (message.role == Role::system && !keeps_system_role) message.role = Role::user;
    const bool repeats_user = message.role == Role::user && !adapted.empty() && adapted.back().role == Role::user;
    if (extends_first_system || (repeats_user && !abilities.repeated_user)) {
      add_paragraph(adapted.back().text, message.text);
    } else {
      adapted.push_back(std::move(message));
    }
  }
  return conversation;
}

}  // namespace benthic
