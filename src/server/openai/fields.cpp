#include "server/openai/fields.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "server/image_reader.h"
#include "server/message_parts.h"
#include "server/service.h"

namespace benthic::openai {
namespace {

constexpr std::array<std::string_view, 7> kEfforts = {"none", "minimal", "low", "medium", "high", "xhigh", "max"};

Image read_image(const Field& part, ImageReader& images) {
  const Field source = part["image_url"];
  if (!source && part["file_id"]) part["file_id"].refuse("is not supported; send image_url with a data URI instead");
  return images.read_url(source.is_object() ? source["url"] : source);
}

Message read_part(const Field& part, ImageReader& images) {
  if (part.is_text()) return {.text = part.text()};
  const Field type = part["type"];
  const std::string name = type.text_or(part["image_url"] ? "image_url" : "text");
  if (name == "refusal") return {.text = part["refusal"].text()};
  if (name == "text" || name.ends_with("_text")) return {.text = part["text"].text()};
  if ((name == "image_url" || name == "input_image") && images.model_sees()) {
    return {.images = {{0, read_image(part, images)}}};
  }
  type.refuse(fmt::format("is \"{:.40}\", but {}", name, images.what_model_reads()));
}

std::string with_effort(const std::string& template_arguments, std::string_view effort) {
  Json arguments = template_arguments.empty() ? Json::object() : parse_body(template_arguments);
  arguments["reasoning_effort"] = effort;
  return dump(arguments);
}

bool template_accepts(const Service& service, std::optional<bool> thinking, const std::string& template_arguments) {
  try {
    service.render_text(
        {.messages = {{Role::user, "?"}}, .thinking = thinking, .template_arguments = template_arguments});
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Role read_role(const Field& role) {
  const std::string& name = role.text();
  if (name == "system" || name == "developer") return Role::system;
  if (name == "user") return Role::user;
  if (name == "assistant") return Role::assistant;
  if (name == "tool") return Role::tool;
  role.refuse("must be system, developer, user, assistant or tool");
}

Message read_content(Role role, const Field& content, ImageReader& images) {
  if (!content || content.is_text()) return {role, content.text_or("")};
  if (!content.is_array()) content.refuse("must be a string or a list of parts");
  Message message{role};
  for (const Field& part : content.items()) append_part(message, read_part(part, images), "\n");
  return message;
}

void read_reasoning_effort(const Field& effort, const Service& service, Conversation& conversation) {
  if (!effort) return;
  const int count = std::ssize(kEfforts);
  const int wanted = static_cast<int>(std::ranges::find(kEfforts, effort.text()) - kEfforts.begin());
  if (wanted == count) effort.refuse("must be none, minimal, low, medium, high, xhigh or max");
  conversation.thinking = wanted > 0;
  if (service.model().chat_template.find("reasoning_effort") == std::string::npos) return;

  // Each template knows a few levels and raises an error at the rest: Qwen3.8's has xhigh, but no high.
  for (int distance = 0; distance < count; ++distance) {
    for (const int level : {wanted + distance, wanted - distance}) {
      if (level < 0 || level >= count) continue;
      std::string arguments = with_effort(conversation.template_arguments, kEfforts[level]);
      if (!template_accepts(service, conversation.thinking, arguments)) continue;
      conversation.template_arguments = std::move(arguments);
      return;
    }
  }
}

void read_answer_format(const Field& body, const Field& format, ReplyOptions& options) {
  if (!format) return;
  const Field type = format["type"];
  if (type.text() == "text") return;
  if (body["json_schema"] || !body["grammar"].text_or("").empty())
    format.refuse("cannot be given together with grammar or json_schema");
  const Field definition = format["json_schema"].otherwise(format);
  if (type.text() == "json_schema") {
    options.json_schema = definition["schema"].object_text();
  } else if (type.text() == "json_object") {
    options.json_schema = definition["schema"] ? definition["schema"].object_text() : R"({"type":"object"})";
  } else {
    type.refuse("must be text, json_object or json_schema");
  }
  options.strict_schema = definition["strict"].boolean_or(false);
}

std::vector<Field> split_texts(const Field& texts, size_t most) {
  if (texts.required().is_text()) return {texts};
  if (!texts.is_array()) texts.refuse("must be a string, a list of token ids, or a list of either");
  const Json& list = texts.json();
  if (list.empty()) texts.refuse("must not be empty");
  if (list.front().is_number()) return {texts};
  if (list.size() > most) texts.refuse(fmt::format("has {} texts; send at most {} at a time", list.size(), most));
  return texts.items();
}

}  // namespace benthic::openai
