#include "server/anthropic/messages.h"

#include <map>
#include <string>
#include <string_view>

#include "server/anthropic/content.h"
#include "server/anthropic/signature.h"
#include "server/message_parts.h"

namespace benthic::anthropic {
namespace {

// Claude Code opens its system text with this line, which differs between conversations.
constexpr std::string_view kAttribution = "x-anthropic-billing-header:";

class History {
 public:
  explicit History(ImageReader& images) : images_(images) {}

  void add_system(const Field& content) {
    Message message{Role::system};
    for (const Field& block : blocks_of(content)) {
      Message part = read_block(block, Unreadable::noted, images_);
      if (part.images.empty() && part.text.starts_with(kAttribution)) {
        part.text.erase(0, part.text.find_first_not_of("\r\n", part.text.find('\n')));
      }
      append_part(message, part, kBetweenBlocks);
    }
    if (!message.text.empty() || !message.images.empty()) messages_.push_back(std::move(message));
  }

  // Results go first, because templates expect them straight after their calls.
  void add_user(const Field& content, Unreadable unreadable) {
    const std::vector<Field> blocks = blocks_of(content);
    if (blocks.empty()) turn_of(Role::user);
    for (const Field& block : blocks) {
      if (has_type(block, "tool_result")) add_result(block);
    }
    for (const Field& block : blocks) {
      if (has_type(block, "tool_result")) continue;
      append_part(turn_of(Role::user), read_block(block, unreadable, images_), kBetweenBlocks);
    }
  }

  // The pieces join with nothing between them, as the model wrote them.
  void add_assistant(const Field& content) {
    Message& message = turn_of(Role::assistant);
    for (const Field& block : blocks_of(content)) {
      if (has_type(block, "thinking")) {
        const std::string shown = block["thinking"].text_or("");
        message.reasoning += shown.empty() ? carried_reasoning(block["signature"].text_or("")) : shown;
      } else if (has_type(block, "tool_use")) {
        const ToolCall call{block["id"].required().text(), block["name"].required().text(), arguments(block["input"])};
        tool_names_[call.id] = call.name;
        message.tool_calls.push_back(call);
      } else if (!has_type(block, "redacted_thinking")) {
        append_part(message, read_block(block, Unreadable::noted, images_), "");
      }
    }
  }

  std::vector<Message> take() { return std::move(messages_); }

 private:
  // Neighbouring messages of one role are one turn.
  Message& turn_of(Role role) {
    if (messages_.empty() || messages_.back().role != role) messages_.push_back({role});
    return messages_.back();
  }

  // A client that could not parse a call's arguments may send them back as a string.
  static std::string arguments(const Field& input) {
    if (!input) return "{}";
    return input.is_text() ? input.text() : dump(input.json());
  }

  void add_result(const Field& block) {
    const Message content = read_content(block["content"], Unreadable::noted, images_);
    Message result{Role::tool};
    const bool has_failed = block["is_error"].boolean_or(false) || block["status"].text_or("") == "failed";
    if (has_failed && !content.text.starts_with("Error")) result.text = "Error: ";
    append_part(result, content, "");
    result.tool_call_id = block["tool_use_id"].required().text();
    result.tool_name = tool_names_[result.tool_call_id];
    messages_.push_back(std::move(result));
  }

  ImageReader& images_;
  std::vector<Message> messages_;
  std::map<std::string, std::string> tool_names_;  // by the id of the call
};

}  // namespace

std::vector<Message> read_messages(const Field& body, ImageReader& images) {
  const std::vector<Field> messages = body["messages"].required().items();
  if (messages.empty()) body["messages"].refuse("must hold at least one message");
  const bool has_tools = !body["tools"].items().empty();
  size_t last_user = 0;
  for (size_t index = 0; index < messages.size(); ++index) {
    if (messages[index]["role"].required().text() == "user") last_user = index;
  }

  History history(images);
  history.add_system(body["system"]);
  for (size_t index = 0; index < messages.size(); ++index) {
    const Field& message = messages[index];
    const std::string_view role = message["role"].text();
    if (role == "user") {
      const bool is_refusable = index == last_user && !has_tools;
      history.add_user(message["content"].required(), is_refusable ? Unreadable::refused : Unreadable::noted);
    } else if (role == "assistant") {
      history.add_assistant(message["content"].required());
    } else if (role == "system") {
      const bool is_cleared = index < last_user && message["clear_at"].text_or("") == "next_user_message";
      if (!is_cleared) history.add_system(message["content"]);
    } else {
      message["role"].refuse("must be user, assistant or system");
    }
  }
  return history.take();
}

}  // namespace benthic::anthropic
