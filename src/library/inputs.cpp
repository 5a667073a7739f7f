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

template <class Change>
benthic_status change(benthic_conversation* conversation, const Change& apply) {
  return guarded([&] {
    const std::lock_guard lock(required(conversation, "conversation").mutex);
    apply(conversation->value);
  });
}

}  // namespace

std::vector<Token> encode_text(const Tokenizer& tokenizer, std::string_view text, ControlTokens control_tokens,
                               bool add_bos) {
  const ByteRange whole{0, text.size()};
  const bool is_literal = control_tokens == ControlTokens::literal && !text.empty();
  return tokenizer.encode(text, {.literal = std::span(&whole, is_literal ? 1 : 0), .add_bos = add_bos});
}

}  // namespace benthic

using namespace benthic;

benthic_prompt::Tokens benthic_prompt::tokens(const Tokenizer& tokenizer) const {
  const std::lock_guard lock(mutex);
  Tokens all;
  for (const auto& part : parts) {
    const Text* text = std::get_if<Text>(&part);
    const Tokens more = text == nullptr ? std::get<Tokens>(part)
                                        : encode_text(tokenizer, text->text, text->control_tokens, all.empty());
    all.insert(all.end(), more.begin(), more.end());
  }
  return all;
}

benthic_status benthic_prompt_create(benthic_prompt** prompt) {
  return guarded([&] {
    benthic_prompt*& created = output(prompt, "prompt");
    created = new benthic_prompt;
  });
}

void benthic_prompt_free(benthic_prompt* prompt) { delete prompt; }

benthic_status benthic_prompt_add_text(benthic_prompt* prompt, const char* text, size_t size,
                                       const benthic_option* options) {
  return guarded([&] {
    OptionReader reader(options);
    benthic_prompt::Text part{text_argument(text, size, "text"), read_text_options(reader)};
    reader.finish();
    const std::lock_guard lock(required(prompt, "prompt").mutex);
    prompt->parts.emplace_back(std::move(part));
  });
}

benthic_status benthic_prompt_add_tokens(benthic_prompt* prompt, const benthic_token* tokens, size_t count) {
  return guarded([&] {
    const std::span<const Token> part = items_argument(tokens, count, "tokens");
    const std::lock_guard lock(required(prompt, "prompt").mutex);
    prompt->parts.emplace_back(benthic_prompt::Tokens(part.begin(), part.end()));
  });
}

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

benthic_status benthic_conversation_add_json(benthic_conversation* conversation, const char* json, size_t size) {
  return change(conversation, [&](Conversation& value) {
    value.messages.push_back(message_from_json(bytes_argument(json, size, "json")));
  });
}

benthic_status benthic_conversation_add_tool_result(benthic_conversation* conversation, const char* call_id,
                                                    const char* text, size_t size) {
  return change(conversation, [&](Conversation& value) {
    std::string result = text_argument(text, size, "text");
    const ToolCall& call = latest_call(value, &required(call_id, "call_id"));
    value.messages.push_back(
        {.role = Role::tool, .text = std::move(result), .tool_call_id = call.id, .tool_name = call.name});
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
