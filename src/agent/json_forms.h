#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "agent/events.h"
#include "chat/message.h"

// The JSON that `benthic agent` prints and saves, and that the library passes to other languages. Each text is one line
// of valid UTF-8 with no control character. Readers ignore unknown fields, and their errors name a field's path.
namespace benthic {

// Such as "round_limit".
const char* name_of(AgentFinish finish);
// Its "type": progress, reasoning, text, message, tool_call, invalid_call, tool_result or done.
const char* type_of(const AgentEvent& event);

// {"id", "name", "arguments"}. The arguments are a string, because a model's may be broken.
std::string to_json(const ToolCall& call);
// {"name", "description", "parameters"}, and "strict" if it is.
std::string to_json(const Tool& tool);
// {"role", "content"}, with "reasoning", "tool_calls", "tool_call_id" and "name" where it has them. With images,
// the content is a list of OpenAI's "text" and "image_url" parts, and each file is whole in a data URI.
std::string to_json(const Message& message);
// {"finish", "text", "rounds", "calls", "invalid_calls", "reused", "computed", "generated", "seconds"}
std::string to_json(const AgentResult& result);
// {"type", "round"} and:
//   progress         "total", "reused", "done", "seconds"
//   reasoning, text  "text"
//   message          "message", "prompt_tokens", "reused", "computed", "generated", "prefill_seconds",
//                    "decode_seconds", "ids"; and "prompt_ids" if asked for
//   tool_call        "id", "name", "arguments"
//   invalid_call     "id", "name", "arguments", "problem"
//   tool_result      "id", "name", "text", "is_error", "seconds"; and "images" if any, without their bytes
//   done             the fields of the result
std::string to_json(const AgentEvent& event, bool with_prompt_ids = false);
// {"format": "benthic-conversation", "version": 1, "date", "messages"}, with "tools", "thinking" and
// "template_arguments" where it has them.
std::string to_json(const Conversation& conversation);

// These also read OpenAI's spelling: "reasoning_content", and calls and tools inside "function". Arguments may be an
// object. `what` begins each error.
Message message_from_json(std::string_view text, std::string_view what = "the message");
// Only "messages" is needed, and their bare list will do. A later version is refused.
Conversation conversation_from_json(std::string_view text, std::string_view what = "the conversation");

// Replaces the file only once the new one is whole. Only its owner may read it.
void save_conversation(const Conversation& conversation, const std::filesystem::path& path);
Conversation load_conversation(const std::filesystem::path& path);

}  // namespace benthic
