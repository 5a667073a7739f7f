// Reads {"template", "conversations": [{"messages", "tools"}], "now"} from stdin, in transformers' form. Writes a line
// of JSON for each conversation: its text, the parts of it that are the template's own, and what ends a reply.

#include <cstdio>

#include "base/file.h"
#include "chat/chat_template.h"
#include "text/jinja/json.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"

namespace benthic {
namespace {

using jinja::Value;

std::string text_at(const Value& object, const char* key) { return to_text(get_item(object, key)).bytes(); }

Message message_from(const Value& given) {
  const std::string role = text_at(given, "role");
  Message message{.reasoning = text_at(given, "reasoning_content"),
                  .tool_call_id = text_at(given, "tool_call_id"),
                  .tool_name = text_at(given, "name")};
  const Value content = get_item(given, "content");
  if (!content.is_list()) message.text = to_text(content).bytes();
  for (const Value& part : content.is_list() ? content.list() : jinja::List()) {
    if (text_at(part, "type") == "image") message.add_image(Image::open(text_at(part, "image")));
    message.text += text_at(part, "text");
  }
  if (role == "system") message.role = Role::system;
  if (role == "assistant") message.role = Role::assistant;
  if (role == "tool") message.role = Role::tool;
  for (const Value& call : elements_of(get_item(given, "tool_calls"))) {
    const Value function = get_item(call, "function");
    const std::string arguments = to_json(get_item(function, "arguments")).bytes();
    message.tool_calls.push_back({text_at(call, "id"), text_at(function, "name"), arguments});
  }
  return message;
}

Conversation conversation_from(const Value& given, std::time_t now) {
  Conversation conversation{.date = now};
  for (const Value& message : elements_of(get_item(given, "messages"))) {
    conversation.messages.push_back(message_from(message));
  }
  for (const Value& tool : elements_of(get_item(given, "tools"))) {
    const Value function = get_item(tool, "function");
    const std::string parameters = to_json(get_item(function, "parameters")).bytes();
    conversation.tools.push_back({text_at(function, "name"), text_at(function, "description"), parameters});
  }
  return conversation;
}

std::string unmarked(const jinja::MarkedText& text) {
  std::string own;
  for (size_t offset = 0; offset < text.size(); ++offset) {
    if (!text.is_marked(offset)) own += text.bytes()[offset];
  }
  return own;
}

}  // namespace
}  // namespace benthic

int main() {
  using namespace benthic;
  const jinja::Value job = jinja::parse_json(read_file("/dev/stdin"));
  const ChatTemplate chat_template(text_at(job, "template"), "template", "<s>", "</s>");
  for (const jinja::Value& given : elements_of(get_item(job, "conversations"))) {
    const auto text = chat_template.render(conversation_from(given, get_item(job, "now").integer()), Ending::reply);
    const jinja::Map result{
        {"text", text}, {"own", unmarked(text)}, {"ender", chat_template.text_after(Role::assistant)}};
    std::puts(to_json(result, {.ensure_ascii = true}).bytes().c_str());
  }
}
