#include "server/anthropic/messages.h"

#include <fmt/core.h>

#include <map>
#include <string>
#include <string_view>

#include "server/anthropic/signature.h"

namespace benthic::anthropic {
namespace {

// Claude Code opens its system text with this line, which differs between conversations.
constexpr std::string_view kAttribution = "x-anthropic-billing-header:";

enum class Unreadable { refused, noted };

std::string_view type_of(const Field& block) { return block["type"].required().text(); }

// Content is a string or a list of blocks. The string counts as one block.
std::vector<Field> blocks_of(const Field& content) {
  if (content.is_text()) return {content};
  if (content && !content.is_array()) content.refuse("must be a string or a list of content blocks");
  return content.items();
}

bool has_type(const Field& block, std::string_view type) { return !block.is_text() && type_of(block) == type; }

void add_paragraph(std::string& text, std::string_view paragraph) {
  if (!text.empty() && !paragraph.empty()) text += "\n\n";
  text += paragraph;
}

std::string block_text(const Field& block, Unreadable unreadable);

std::string content_text(const Field& content, Unreadable unreadable) {
  std::string text;
  for (const Field& block : blocks_of(content)) add_paragraph(text, block_text(block, unreadable));
  return text;
}

std::string with_headings(const Field& block, std::initializer_list<std::string_view> keys, std::string_view body) {
  std::string text;
  for (const std::string_view key : keys) add_paragraph(text, block[key].text_or(""));
  add_paragraph(text, body);
  return text;
}

std::string block_text(const Field& block, Unreadable unreadable) {
  if (block.is_text()) return block.text();
  const std::string_view type = type_of(block);
  if (type == "text") return block["text"].required().text();
  if (type == "tool_reference") return fmt::format("The tool {} is available.", block["tool_name"].required().text());
  if (type == "search_result") {
    return with_headings(block, {"title", "source"}, content_text(block["content"], unreadable));
  }
  if (type == "document") {
    const Field source = block["source"].required();
    if (type_of(source) == "text") return with_headings(block, {"title", "context"}, source["data"].required().text());
    if (type_of(source) == "content") {
      return with_headings(block, {"title", "context"}, content_text(source["content"], unreadable));
    }
  }
  if (unreadable == Unreadable::refused) {
    block.refuse(fmt::format("is of the type '{:.40}', and this model reads only text; send text instead", type));
  }
  return fmt::format("[{} left out: this model reads only text]", type);
}

std::string system_text(const Field& content) {
  std::string text;
  for (const Field& block : blocks_of(content)) {
    std::string paragraph = block_text(block, Unreadable::noted);
    if (paragraph.starts_with(kAttribution)) {
      paragraph.erase(0, paragraph.find_first_not_of("\r\n", paragraph.find('\n')));
    }
    add_paragraph(text, paragraph);
  }
  return text;
}

class History {
 public:
  void add_system(const Field& content) {
    std::string text = system_text(content);
    if (!text.empty()) messages_.push_back({Role::system, std::move(text)});
  }

  // Results go first, because templates expect them straight after their calls.
  void add_user(const Field& content, Unreadable unreadable) {
    const std::vector<Field> blocks = blocks_of(content);
    if (blocks.empty()) turn_of(Role::user);
    for (const Field& block : blocks) {
      if (has_type(block, "tool_result")) add_result(block);
    }
    for (const Field& block : blocks) {
      if (!has_type(block, "tool_result")) add_paragraph(turn_of(Role::user).text, block_text(block, unreadable));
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
        message.text += block_text(block, Unreadable::noted);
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
    Message result{Role::tool, content_text(block["content"], Unreadable::noted)};
    if (block["is_error"].boolean_or(false) && !result.text.starts_with("Error")) result.text.insert(0, "Error: ");
    result.tool_call_id = block["tool_use_id"].required().text();
    result.tool_name = tool_names_[result.tool_call_id];
    messages_.push_back(std::move(result));
  }

  std::vector<Message> messages_;
  std::map<std::string, std::string> tool_names_;  // by the id of the call
};

}  // namespace

std::vector<Message> read_messages(const Field& body) {
  const std::vector<Field> messages = body["messages"].required().items();
  if (messages.empty()) body["messages"].refuse("must hold at least one message");
  const bool has_tools = !body["tools"].items().empty();
  size_t last_user = 0;
  for (size_t index = 0; index < messages.size(); ++index) {
    if (messages[index]["role"].required().text() == "user") last_user = index;
  }

  History history;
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
