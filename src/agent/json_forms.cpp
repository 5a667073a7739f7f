#include "agent/json_forms.h"

#include <cmath>

#include "agent/json.h"
#include "agent/mixed_text.h"
#include "base/error.h"
#include "base/file.h"
#include "images/image_text.h"
#include "text/text_file.h"

namespace benthic {
namespace {

constexpr const char* kFormat = "benthic-conversation";
constexpr int kVersion = 1;
constexpr int64_t kLatestDate = 253'402'300'799;  // the end of the year 9999
constexpr std::string_view kRoleNames[] = {"system", "user", "assistant", "tool"};

double to_microseconds(double seconds) { return std::round(seconds * 1e6) / 1e6; }

JsonObject fields_of(const ToolCall& call) {
  return {{"id", call.id}, {"name", call.name}, {"arguments", call.arguments}};
}

JsonObject fields_of(const Tool& tool) {
  JsonObject fields{{"name", tool.name}, {"description", tool.description}};
  if (!tool.parameters.empty()) fields.set("parameters", JsonField::parse(tool.parameters, tool.name).value());
  if (tool.strict) fields.set("strict", true);
  return fields;
}

template <class Item>
JsonArray list_of(const std::vector<Item>& items);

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

JsonObject fields_of(const PlacedImage& placed) {
  const PixelSize size = placed.image.size();
  return {{"media_type", placed.image.media_type()}, {"width", size.width}, {"height", size.height}};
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

template <class Item>
JsonArray list_of(const std::vector<Item>& items) {
  JsonArray list;
  for (const Item& item : items) list.emplace_back(fields_of(item));
  return list;
}

JsonObject fields_of(const AgentResult& result) {
  return {{"finish", name_of(result.finish)},
          {"text", result.text},
          {"rounds", result.rounds},
          {"calls", result.calls},
          {"invalid_calls", result.invalid_calls},
          {"reused", result.reused},
          {"computed", result.computed},
          {"generated", result.generated},
          {"seconds", to_microseconds(result.seconds)}};
}

JsonObject fields_of(const ProgressEvent& event) {
  const Progress& progress = event.progress;
  return {{"total", progress.total},
          {"reused", progress.reused},
          {"done", progress.done},
          {"seconds", to_microseconds(progress.seconds)}};
}

JsonObject fields_of(const ReasoningEvent& event) { return {{"text", event.text}}; }
JsonObject fields_of(const TextEvent& event) { return {{"text", event.text}}; }
JsonObject fields_of(const ToolCallEvent& event) { return fields_of(event.call); }
JsonObject fields_of(const DoneEvent& event) { return fields_of(event.result); }

JsonObject fields_of(const MessageEvent& event) {
  const Result& result = event.result;
  return {{"message", fields_of(event.message)},
          {"prompt_tokens", result.prompt_tokens},
          {"reused", result.reused},
          {"computed", result.computed},
          {"generated", Json::count(result.tokens.size())},
          {"prefill_seconds", to_microseconds(result.prefill_seconds)},
          {"decode_seconds", to_microseconds(result.decode_seconds)},
          {"ids", JsonArray(result.tokens.begin(), result.tokens.end())}};
}

JsonObject fields_of(const InvalidCallEvent& event) {
  JsonObject fields = fields_of(event.call);
  fields.set("problem", event.problem);
  return fields;
}

JsonObject fields_of(const ToolResultEvent& event) {
  JsonObject fields{{"id", event.call_id},
                    {"name", event.name},
                    {"text", event.text},
                    {"is_error", event.is_error},
                    {"seconds", to_microseconds(event.seconds)}};
  if (!event.images.empty()) fields.set("images", list_of(event.images));
  return fields;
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

const char* name_of(AgentFinish finish) {
  switch (finish) {
    case AgentFinish::answered:
      return "answered";
    case AgentFinish::round_limit:
      return "round_limit";
    case AgentFinish::repeating:
      return "repeating";
    case AgentFinish::max_tokens:
      return "max_tokens";
    case AgentFinish::context_full:
      return "context_full";
    case AgentFinish::cancelled:
      break;
  }
  return "cancelled";
}

const char* type_of(const AgentEvent& event) {
  constexpr const char* kTypes[] = {"progress",  "reasoning",    "text",        "message",
                                    "tool_call", "invalid_call", "tool_result", "done"};
  static_assert(std::size(kTypes) == std::variant_size_v<decltype(event.detail)>);
  return kTypes[event.detail.index()];
}

std::string to_json(const ToolCall& call) { return dump_json(fields_of(call)); }
std::string to_json(const Tool& tool) { return dump_json(fields_of(tool)); }
std::string to_json(const Message& message) { return dump_json(fields_of(message)); }
std::string to_json(const AgentResult& result) { return dump_json(fields_of(result)); }

std::string to_json(const AgentEvent& event, bool with_prompt_ids) {
  JsonObject fields{{"type", type_of(event)}, {"round", event.round}};
  for (const auto& [name, value] : std::visit([](const auto& detail) { return fields_of(detail); }, event.detail)) {
    fields.set(name, value);
  }
  if (const auto* message = std::get_if<MessageEvent>(&event.detail); message != nullptr && with_prompt_ids) {
    fields.set("prompt_ids", JsonArray(message->prompt.begin(), message->prompt.end()));
  }
  return dump_json(std::move(fields));
}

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
