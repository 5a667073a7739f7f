#include "server/openai/response_input.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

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

// The protocol lists an assistant's reasoning, text and calls as separate items. They are joined again into the turn
// that the model wrote, so that its tokens are found in the cache.
class History {
 public:
  History(ResponseStore& store, std::string cache_salt) : store_(store), cache_salt_(std::move(cache_salt)) {}

  void resume(const Field& id) {
    const std::shared_ptr<const StoredResponse> previous = find(id.text(), id);
    messages_ = previous->input;
    const Json output = Json::parse(previous->output);
    for (const Field& item : Field(output).items()) add(item);
  }

  void add(const Field& item) {
    const std::string type = type_of(item);
    if (type == "message") {
      add_message(read_role(item["role"]), read_content(item["content"]));
    } else if (type == "reasoning") {
      const std::string content = read_content(item["content"]);
      add_reasoning(content.empty() ? read_content(item["summary"]) : content);
    } else if (type == "function_call") {
      turn().tool_calls.push_back(read_call(item["call_id"].text(), item));
    } else if (type == "custom_tool_call") {
      ToolCall& call = turn().tool_calls.emplace_back(read_call(item["call_id"].text(), item));
      call.arguments = custom_arguments(item["input"].text());
    } else if (type == "function_call_output" || type == "custom_tool_call_output") {
      add_message(Role::tool, read_content(item["output"]));
      messages_.back().tool_call_id = item["call_id"].text_or("");
    } else if (type == "item_reference") {
      add_referred_item(item["id"]);
    } else if (!type.ends_with("_call") && !type.ends_with("_output")) {
      // Those two endings mark what hosted tools did on some other server. They are skipped, as the tools are.
      item["type"].refuse(fmt::format("is \"{:.40}\", which this server cannot read", type));
    }
  }

  void add_message(Role role, std::string text) {
    if (role != Role::assistant) {
      messages_.push_back({role, std::move(text)});
      is_turn_open_ = false;
      return;
    }
    // Only a call splits the text of one turn.
    if (is_turn_open_ && !turn().text.empty() && turn().tool_calls.empty()) is_turn_open_ = false;
    turn().text += text;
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
    const Json output = Json::parse(find(response_id_of_item(id.text()), id)->output);
    for (const Field& item : Field(output).items()) {
      if (item["id"].text() == id.text()) return add(item);
    }
    refuse_missing(id);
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
  std::vector<Message> messages_;
  bool is_turn_open_ = false;  // the last message is the assistant's, and may grow
};

}  // namespace

std::vector<Message> read_response_input(const Field& body, ResponseStore& store, const std::string& cache_salt,
                                         ResponseTools& tools) {
  History history(store, cache_salt);
  if (const Field previous = body["previous_response_id"]) history.resume(previous);
  const Field input = body["input"];
  if (input.is_text()) {
    history.add_message(Role::user, input.text());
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
