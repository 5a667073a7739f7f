#include "agent/json_forms.h"

#include "agent/json.h"
#include "agent/message_fields.h"
#include "agent/mixed_text.h"
#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "images/image_text.h"
#include "text/text_file.h"

namespace benthic {
namespace {

constexpr const char* kFormat = "benthic-conversation";
constexpr int kVersion = 1;
constexpr std::string_view kRoleNames[] = {"system", "user", "assistant", "tool"};

Json content_of(const Message& message) {
  if (message.images.empty()) return message.text;
  JsonArray parts;
  const auto add_text = [&](std::string_view text) {
    parts.emplace_back(JsonObject{{"type", "text"}, {"text", std::string(text)}});
  };
  const auto add_image = [&](const Image& image) {
    parts.emplace_back(JsonObject{{"type", "image_url"}, {"image_url", JsonObject{{"url", to_data_uri(image)}}}});
  };
  MixedText(message.text, message.images).for_each_part(add_text, add_image);
  return parts;
}

JsonField function_in(const JsonField& field) { return field["function"] ? field["function"] : field; }

std::string object_text(const JsonField& field) { return field ? dump_json(field.object()) : ""; }

ToolCall read_call(const JsonField& field) {
  const JsonField function = function_in(field);
  const JsonField arguments = function["arguments"];
  return {field["id"].string_or_empty(), function["name"].string(),
          arguments.value().is_string() ? arguments.string() : object_text(arguments)};
}

Role read_role(const JsonField& field) {
  for (size_t role = 0; role < std::size(kRoleNames); ++role) {
    if (field.string() == kRoleNames[role]) return static_cast<Role>(role);
  }
  field.refuse(fmt::format("'{}' is not system, user, assistant or tool", field.string()));
}

void read_part(const JsonField& part, Message& message) {
  const JsonField type = part["type"];
  if (type.string() == "text") {
    message.text += part["text"].string();
  } else if (type.string() == "image_url") {
    const JsonField url = part["image_url"].value().is_string() ? part["image_url"] : part["image_url"]["url"];
    message.add_image(image_from_data_uri(url.string(), url.place()));
  } else {
    type.refuse(fmt::format("'{}' is not text or image_url", type.string()));
  }
}

Message read_message(const JsonField& field) {
  Message message{read_role(field["role"])};
  if (const JsonField content = field["content"]; content.value().is_list()) {
    for (const JsonField& part : content.items()) read_part(part, message);
  } else {
    message.text = content.string_or_empty();
  }
  if (message.role == Role::assistant) {
    message.reasoning = field[field["reasoning"] ? "reasoning" : "reasoning_content"].string_or_empty();
    for (const JsonField& call : field["tool_calls"].items()) message.tool_calls.push_back(read_call(call));
  } else if (message.role == Role::tool) {
    message.tool_call_id = field["tool_call_id"].string_or_empty();
    message.tool_name = field["name"].string_or_empty();
  }
  return message;
}

Tool read_tool(const JsonField& field) {
  const JsonField function = function_in(field);
  return {function["name"].string(), function["description"].string_or_empty(), object_text(function["parameters"]),
          function["strict"] && function["strict"].boolean()};
}

void check_format(const JsonField& document) {
  if (const JsonField format = document["format"]; format && format.string() != kFormat) {
    format.refuse(fmt::format("'{}' is not '{}'", format.string(), kFormat));
  }
  if (const JsonField version = document["version"]; version && version.integer() != kVersion) {
    version.refuse(fmt::format("this benthic reads only version {}, not {}; upgrade it", kVersion, version.integer()));
  }
  if (!document["messages"]) document.refuse("there is no list of \"messages\", so this is not a conversation");
}

}  // namespace

JsonObject fields_of(const ToolCall& call) {
  return {{"id", call.id}, {"name", call.name}, {"arguments", call.arguments}};
}

JsonObject fields_of(const Tool& tool) {
  JsonObject fields{{"name", tool.name}, {"description", tool.description}};
  if (!tool.parameters.empty()) fields.set("parameters", JsonField::parse(tool.parameters, tool.name).value());
  if (tool.strict) fields.set("strict", true);
  return fields;
}

JsonObject fields_of(const Message& message) {
  JsonObject fields{{"role", std::string(kRoleNames[static_cast<int>(message.role)])},
                    {"content", content_of(message)}};
  if (!message.reasoning.empty()) fields.set("reasoning", message.reasoning);
  if (!message.tool_calls.empty()) fields.set("tool_calls", list_of(message.tool_calls));
  if (!message.tool_call_id.empty()) fields.set("tool_call_id", message.tool_call_id);
  if (!message.tool_name.empty()) fields.set("name", message.tool_name);
  return fields;
}

JsonObject fields_of(const PlacedImage& placed) {
  const PixelSize size = placed.image.size();
  return {{"media_type", placed.image.media_type()}, {"width", size.width}, {"height", size.height}};
}

std::string to_json(const ToolCall& call) { return dump_json(fields_of(call)); }
std::string to_json(const Tool& tool) { return dump_json(fields_of(tool)); }
std::string to_json(const Message& message) { return dump_json(fields_of(message)); }

std::string to_json(const Conversation& conversation) {
  JsonObject fields{{"format", kFormat}, {"version", kVersion}, {"date", int64_t{conversation.date}}};
  if (conversation.thinking) fields.set("thinking", *conversation.thinking);
  if (!conversation.template_arguments.empty()) {
    const JsonField arguments = JsonField::parse(conversation.template_arguments, "the template arguments");
    fields.set("template_arguments", arguments.object());
  }
  if (!conversation.tools.empty()) fields.set("tools", list_of(conversation.tools));
  fields.set("messages", list_of(conversation.messages));
  return dump_json(std::move(fields));
}

Message message_from_json(std::string_view text, std::string_view what) {
  return read_message(JsonField::parse(text, what));
}

Conversation conversation_from_json(std::string_view text, std::string_view what) {
  const JsonField document = JsonField::parse(text, what);
  const bool is_bare = document.value().is_list();
  if (!is_bare) check_format(document);
  Conversation conversation;
  for (const JsonField& message : (is_bare ? document : document["messages"]).items()) {
    conversation.messages.push_back(read_message(message));
  }
  if (is_bare) return conversation;

  for (const JsonField& tool : document["tools"].items()) conversation.tools.push_back(read_tool(tool));
  if (const JsonField thinking = document["thinking"]) conversation.thinking = thinking.boolean();
  conversation.template_arguments = object_text(document["template_arguments"]);
  if (const JsonField date = document["date"]) {
    if (date.integer() < 0 || date.integer() > kLatestDate) date.refuse("expected seconds since 1970");
    conversation.date = date.integer();
  }
  return conversation;
}

void save_conversation(const Conversation& conversation, const std::filesystem::path& path) {
  const std::string text = to_json(conversation) + "\n";
  AtomicFile file(path, AtomicFile::Access::owner);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

Conversation load_conversation(const std::filesystem::path& path) {
  return conversation_from_json(read_text_file(path), path.string());
}

}  // namespace benthic
