#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/generation.h"
#include "server/json.h"
#include "server/openai/custom_tools.h"

namespace benthic {
class Exchange;
}

namespace benthic::openai {

struct ResponseRequest;

// Numbers the events of a response and sends them, if the exchange is a stream.
class ResponseEvents {
 public:
  explicit ResponseEvents(Exchange& exchange) : exchange_(exchange) {}

  // `type` lacks the "response." that all begin with.
  void send(std::string_view type, Json fields);

 private:
  Exchange& exchange_;
  int count_ = 0;
};

// Turns a reply's events into output items, one open at a time, and reports each step.
class ResponseOutput {
 public:
  ResponseOutput(std::string response_id, const ResponseRequest& request, const Tokenizer& tokenizer,
                 ResponseEvents& events);

  void add(const Event& event);
  // Closes the open item, and gives them all.
  Json finish(bool is_complete);

 private:
  enum class Kind { reasoning, summary, message, function_call, custom_call };
  // How the protocol spells one kind of item.
  struct Words;
  const Words& words() const;
  bool is_in_call() const { return kind_ == Kind::function_call || kind_ == Kind::custom_call; }

  void add_text(const std::string& text);
  void open(Kind kind, const Json& fields);
  void open_call(const ToolCall& call);
  void append(const std::string& text, Json fields = Json::object());
  void close(bool is_complete);
  Json part() const;
  void send_about_text(std::string_view stem, std::string_view step, Json fields);
  void send_item(std::string_view type);

  std::string response_id_;
  const ResponseRequest& request_;
  const Tokenizer& tokenizer_;
  ResponseEvents& events_;
  bool has_answer_ = false;
  Json items_ = Json::array();
  std::vector<Event> new_tokens_;  // that have added no text yet

  // The open item, which is the last.
  std::optional<Kind> kind_;
  std::string text_;
  Json logprobs_;
  CustomInputStream custom_input_;
};

}  // namespace benthic::openai
