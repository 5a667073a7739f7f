#include "library/inputs.h"

#include <algorithm>

#include "agent/json_forms.h"
#include "formats/value.h"
#include "library/boundary.h"
#include "library/settings.h"

namespace benthic {
namespace {

Role role_named(std::string_view name) {
  if (name == "system") return Role::system;
  if (name == "user") return Role::user;
  if (name == "assistant") return Role::assistant;
  fail(ErrorKind::invalid_argument, "the role is '{}'; it must be system, user or assistant", excerpt(name));
}

const ToolCall& latest_call(const Conversation& conversation, std::string_view id) {
  for (auto message = conversation.messages.rbegin(); message != conversation.messages.rend(); ++message) {
    const auto found = std::ranges::find(message->tool_calls, id, &ToolCall::id);
    if (found != message->tool_calls.end()) return *found;
  }
  fail(ErrorKind::invalid_argument, "the conversation has no call '{}'; add the assistant's message first",
       excerpt(id));
}

void add_result(Conversation& conversation, std::string_view call_id, MixedText result) {
  const ToolCall& call = latest_call(conversation, call_id);
  conversation.messages.push_back({.role = Role::tool,
                                   .text = std::move(result.text),
                                   .tool_call_id = call.id,
                                   .tool_name = call.name,
                                   .images = std::move(result.images)});
}

template <class Change>
benthic_status change(benthic_conversation* conversation, const Change& apply) {
  return guarded([&] {
    const std::lock_guard lock(required(conversation, "conversation").mutex);
    apply(conversation->value);
  });
}

}  // namespace

MixedText parts_argument(std::span<const benthic_part> parts, bool must_be_utf8) {
  MixedText content;
  for (size_t index = 0; index < parts.size(); ++index) {
    const auto [type, data, size] = parts[index];
    const std::string name = fmt::format("parts[{}]", index);
    const auto* bytes = static_cast<const char*>(data);
    if (type == BENTHIC_PART_IMAGE) {
      content.add_image(image_argument(data, size, fmt::format("part {} of {}", index + 1, parts.size())));
    } else if (type != BENTHIC_PART_TEXT) {
      fail(ErrorKind::invalid_argument, "{} has the type {}, which is neither text nor an image", name, type);
    } else if (must_be_utf8) {
      content.text += text_argument(bytes, size, name.c_str());
    } else {
      content.text += bytes_argument(bytes, size, name.c_str());
    }
  }
  return content;
}

Image image_argument(const void* file, size_t size, const std::string& name) {
  if (size > kMostImageBytes) {
    fail(ErrorKind::invalid_argument, "{} has {} bytes, and the limit for an image is {}", name, size, kMostImageBytes);
  }
  const std::span<const char> bytes = items_argument(static_cast<const char*>(file), size, "file");
  return {std::string(bytes.begin(), bytes.end()), name};
}

}  // namespace benthic

using namespace benthic;

Conversation benthic_conversation::copy() const {
  const std::lock_guard lock(mutex);
  return value;
}

benthic_status benthic_conversation_create(benthic_conversation** conversation) {
  return guarded([&] {
    benthic_conversation*& created = output(conversation, "conversation");
    created = new benthic_conversation;
  });
}

benthic_status benthic_conversation_from_json(const char* json, size_t size, benthic_conversation** conversation) {
  return guarded([&] {
    benthic_conversation*& created = output(conversation, "conversation");
    created = new benthic_conversation{conversation_from_json(bytes_argument(json, size, "json"))};
  });
}

benthic_status benthic_conversation_to_json(const benthic_conversation* conversation, char** json, size_t* size) {
  return guarded([&] {
    output(json, "json");
    output(size, "size");
    const std::string text = to_json(required(conversation, "conversation").copy());
    *json = allocated(text);
    *size = text.size();
  });
}

void benthic_conversation_free(benthic_conversation* conversation) { delete conversation; }

benthic_status benthic_conversation_add_text(benthic_conversation* conversation, const char* role, const char* text,
                                             size_t size) {
  return change(conversation, [&](Conversation& value) {
    value.messages.push_back({role_named(&required(role, "role")), text_argument(text, size, "text")});
  });
}

benthic_status benthic_conversation_add_parts(benthic_conversation* conversation, const char* role,
                                              const benthic_part* parts, size_t count) {
  return change(conversation, [&](Conversation& value) {
    const Role speaker = role_named(&required(role, "role"));
    MixedText content = parts_argument(items_argument(parts, count, "parts"));
    value.messages.push_back({.role = speaker, .text = std::move(content.text), .images = std::move(content.images)});
  });
}

benthic_status benthic_conversation_add_json(benthic_conversation* conversation, const char* json, size_t size) {
  return change(conversation, [&](Conversation& value) {
    value.messages.push_back(message_from_json(bytes_argument(json, size, "json")));
  });
}

benthic_status benthic_conversation_add_tool_result(benthic_conversation* conversation, const char* call_id,
                                                    const char* text, size_t size) {
  return change(conversation, [&](Conversation& value) {
    const std::string_view id = &required(call_id, "call_id");
    add_result(value, id, text_argument(text, size, "text"));
  });
}

benthic_status benthic_conversation_add_tool_result_parts(benthic_conversation* conversation, const char* call_id,
                                                          const benthic_part* parts, size_t count) {
  return change(conversation, [&](Conversation& value) {
    const std::string_view id = &required(call_id, "call_id");
    add_result(value, id, parts_argument(items_argument(parts, count, "parts")));
  });
}

benthic_status benthic_conversation_add_tool(benthic_conversation* conversation, const char* name,
                                             const char* description, const char* parameters,
                                             const benthic_option* options) {
  return change(conversation, [&](Conversation& value) {
    OptionReader reader(options);
    Tool tool = read_tool(name, description, parameters, reader);
    reader.finish();
    if (std::ranges::find(value.tools, tool.name, &Tool::name) != value.tools.end()) {
      fail(ErrorKind::invalid_argument, "there is a tool called '{}' already; choose another name", excerpt(tool.name));
    }
    value.tools.push_back(std::move(tool));
  });
}
