#include "server/openai/response_input.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "server/message_parts.h"
#include "server/openai/custom_tools.h"
#include "server/openai/fields.h"
#include "server/openai/response_store.h"
#include "server/openai/response_tools.h"
#include "server/openai/tools.h"

namespace benthic::openai {
namespace {

std::string type_of(const Field& item) {
  return item["type"].text_or(item["id"] && !item["role"] ? "item_reference" : "message");
}

// What hosted tools, or a server that keeps time for its model, wrote somewhere else. Such items are skipped, as the
// tools are.
bool is_hosted(const std::string& type) {
  return type.ends_with("_call") || type.ends_with("_output") || type.starts_with("mcp_") || type == "program" ||
         type == "current_time_reminder" || type == "reasoning_deadline";
}

// The protocol lists an assistant's reasoning, text and calls as separate items. They are joined again into the turn
// that the model wrote, so that its tokens are found in the cache.
class History {
 public:
  History(ResponseStore& store, std::string cache_salt, ImageReader& images)
      : store_(store), cache_salt_(std::move(cache_salt)), images_(images) {}

  void resume(const Field& id) {
    const std::shared_ptr<const StoredResponse> previous = find(id.text(), id);
    inherit(bytes_of(previous->input), id);
    messages_ = previous->input;
    for (const Message& message : messages_) {
      for (const PlacedImage& placed : message.images) images_.count(placed.image);
    }
    const Json output = Json::parse(previous->output);
    for (const Field& item : Field(output).items()) add(item);
  }

  void add(const Field& item) {
    const std::string type = type_of(item);
    if (type == "message") {
      add_message(read_content(read_role(item["role"]), item["content"], images_));
    } else if (type == "reasoning") {
      const std::string content = read_content(Role::assistant, item["content"], images_).text;
      add_reasoning(content.empty() ? read_content(Role::assistant, item["summary"], images_).text : content);
    } else if (type == "function_call") {
      turn().tool_calls.push_back(read_call(item["call_id"].text(), item));
    } else if (type == "custom_tool_call") {
      ToolCall& call = turn().tool_calls.emplace_back(read_call(item["call_id"].text(), item));
      call.arguments = custom_arguments(item["input"].text());
    } else if (type == "function_call_output" || type == "custom_tool_call_output") {
      add_message(read_content(Role::tool, item["output"], images_));
      messages_.back().tool_call_id = item["call_id"].text_or("");
      if (item["name"]) messages_.back().tool_name = qualified_name(item["namespace"].text_or(""), item["name"].text());
    } else if (type == "item_reference") {
      add_referred_item(item["id"]);
    } else if (!is_hosted(type)) {
      item["type"].refuse(fmt::format("is \"{:.40}\", which this server cannot read", type));
    }
  }

  void add_message(Message message) {
    if (message.role != Role::assistant) {
      messages_.push_back(std::move(message));
      is_turn_open_ = false;
      return;
    }
    // Only a call splits the text of one turn.
    if (is_turn_open_ && !turn().text.empty() && turn().tool_calls.empty()) is_turn_open_ = false;
    append_part(turn(), message, "");
  }

  std::vector<Message> take() { return std::move(messages_); }

 private:
  Message& turn() {
    if (!is_turn_open_) messages_.push_back({Role::assistant});
    is_turn_open_ = true;
    return messages_.back();
  }

  void add_reasoning(const std::string& text) {
    if (text.empty()) return;
    if (is_turn_open_ && (!turn().text.empty() || !turn().tool_calls.empty())) is_turn_open_ = false;
    turn().reasoning += text;
  }

  void add_referred_item(const Field& id) {
    const std::shared_ptr<const StoredResponse> response = find(response_id_of_item(id.text()), id);
    inherit(response->output.size(), id);
    const Json output = Json::parse(response->output);
    for (const Field& item : Field(output).items()) {
      if (item["id"].text() == id.text()) return add(item);
    }
    refuse_missing(id);
  }

  // A short request can name a long response many times, and a chain of responses can grow without end.
  void inherit(size_t bytes, const Field& source) {
    inherited_bytes_ += bytes;
    if (inherited_bytes_ <= ResponseStore::kMostBytes) return;
    source.refuse(
        fmt::format("takes what the request reads from stored responses past {}; send a shorter history as input",
                    format_bytes(ResponseStore::kMostBytes)));
  }

  std::shared_ptr<const StoredResponse> find(const std::string& response_id, const Field& source) const {
    std::shared_ptr<const StoredResponse> response = store_.find(response_id, cache_salt_);
    if (!response) refuse_missing(source);
    return response;
  }

  [[noreturn]] static void refuse_missing(const Field& id) {
    id.refuse(
        fmt::format("is \"{:.100}\", which is not stored on this server; send the whole history as input", id.text()));
  }

  ResponseStore& store_;
  std::string cache_salt_;
  ImageReader& images_;
  std::vector<Message> messages_;
  size_t inherited_bytes_ = 0;
  bool is_turn_open_ = false;  // the last message is the assistant's, and may grow
};

}  // namespace

std::vector<Message> read_response_input(const Field& body, ResponseStore& store, const std::string& cache_salt,
                                         ResponseTools& tools, ImageReader& images) {
  History history(store, cache_salt, images);
  if (const Field previous = body["previous_response_id"]) history.resume(previous);
  const Field input = body["input"];
  if (input.is_text()) {
    history.add_message({Role::user, input.text()});
    return history.take();
  }
  if (input && !input.is_array()) input.refuse("must be a string or a list of items");
  for (const Field& item : input.items()) {
    if (type_of(item) == "additional_tools") {
      tools.add(item["tools"]);
    } else {
      history.add(item);
    }
  }
  return history.take();
}

}  // namespace benthic::openai
