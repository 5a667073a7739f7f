#include "chat/variables.h"

#include "base/error.h"
#include "chat/image_prompt.h"
#include "text/jinja/json.h"

namespace benthic {
namespace {

using jinja::List;
using jinja::Map;
using jinja::Value;

// Templates build control tokens such as <|user|> from a role, so its name is not marked.
constexpr const char* kRoleNames[] = {"system", "user", "assistant", "tool"};

Value marked(const std::string& text) { return jinja::MarkedText(text, true); }

Value value_of(const ToolCall& call, bool arguments_as_text) {
  const Map function{{"name", marked(call.name)},
                     {"arguments", arguments_as_text ? marked(call.arguments) : arguments_of(call)}};
  return Map{{"id", marked(call.id)}, {"type", "function"}, {"function", function}};
}

Value value_of(const Message& message, bool arguments_as_text) {
  Map map{{"role", kRoleNames[static_cast<int>(message.role)]}, {"content", text_with_placeholders(message)}};
  if (!message.reasoning.empty()) {
    map.set("reasoning_content", marked(message.reasoning));
    map.set("thinking", marked(message.reasoning));
  }
  List calls;
  for (const ToolCall& call : message.tool_calls) calls.push_back(value_of(call, arguments_as_text));
  if (!calls.empty()) map.set("tool_calls", std::move(calls));
  if (!message.tool_call_id.empty()) map.set("tool_call_id", marked(message.tool_call_id));
  if (!message.tool_name.empty()) map.set("name", marked(message.tool_name));
  return map;
}

}  // namespace

Map template_variables(const Conversation& conversation, bool arguments_as_text) {
  Map variables{{"documents", nullptr}};
  if (!conversation.template_arguments.empty()) {
    const Value arguments = parse_json_object(conversation.template_arguments, "the template arguments");
    for (const auto& [name, value] : arguments.map()) {
      if (name == "messages" || name == "tools") {
        fail(ErrorKind::invalid_argument, "the template arguments cannot replace '{}'", name.string());
      }
      variables.set(name, value);
    }
  }
  if (conversation.thinking) variables.set("enable_thinking", *conversation.thinking);

  List messages;
  for (const Message& message : conversation.messages) messages.push_back(value_of(message, arguments_as_text));
  variables.set("messages", std::move(messages));

  List tools;
  for (const Tool& tool : conversation.tools)
    tools.push_back(Map{{"type", "function"}, {"function", function_of(tool)}});
  variables.set("tools", tools.empty() ? Value(nullptr) : Value(tools));
  return variables;
}

std::string_view schema_of(const Tool& tool) {
  return tool.parameters.empty() ? R"({"type": "object", "properties": {}})" : std::string_view(tool.parameters);
}

Value function_of(const Tool& tool) {
  const std::string_view schema = schema_of(tool);
  return Map{{"name", marked(tool.name)},
             {"description", marked(tool.description)},
             {"parameters", parse_json_object(schema, fmt::format("the parameters of the tool '{}'", tool.name))}};
}

Value arguments_of(const ToolCall& call) {
  if (call.arguments.empty()) return Map();
  try {
    return parse_json_object(call.arguments, "the arguments");
  } catch (const Error&) {
    return Map{{"unparsed_arguments", marked(call.arguments)}};
  }
}

Value parse_json_object(std::string_view text, std::string_view what) {
  Value object;
  try {
    object = jinja::parse_json(text);
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", what, error.what());
  }
  if (!object.is_dictionary()) {
    fail(ErrorKind::invalid_argument, "{}: expected a JSON object, but found {}", what, object.type_name());
  }
  return object.marked_copy();
}

}  // namespace benthic
