#pragma once

#include <concepts>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "benthic/cpp/events.h"
#include "benthic/cpp/options.h"

namespace benthic::inline v1 {

// Input with no template. Text and tokens both convert to one.
class Prompt {
 public:
  Prompt() : handle_(detail::make<benthic_prompt>(benthic_prompt_create)) {}
  template <std::convertible_to<std::string_view> Text>
  Prompt(const Text& text) : Prompt() {
    add_text(text);
  }
  Prompt(const std::vector<Token>& tokens) : Prompt() { add_tokens(tokens); }

  // With `control_tokens`, text such as <|im_end|> becomes that token.
  Prompt& add_text(std::string_view text, bool control_tokens = false) {
    detail::check(benthic_prompt_add_text(handle(), text.data(), text.size(),
                                          detail::OptionList().add("control_tokens", control_tokens).get()));
    return *this;
  }
  Prompt& add_tokens(std::span<const Token> tokens) {
    detail::check(benthic_prompt_add_tokens(handle(), tokens.data(), tokens.size()));
    return *this;
  }

  benthic_prompt* handle() const { return handle_.get(); }

 private:
  detail::Owned<benthic_prompt> handle_;
};

struct Tool {
  std::string name;
  std::string description{};
  std::string parameters{};  // a JSON Schema; empty for none
  bool strict = false;       // a keyword that decoding cannot enforce is refused, instead of being relaxed
};

// Messages and tools. A text converts to one with a single message from the user.
class Conversation {
 public:
  Conversation() : handle_(detail::make<benthic_conversation>(benthic_conversation_create)) {}
  template <std::convertible_to<std::string_view> Text>
  Conversation(const Text& text) : Conversation() {
    add_user(text);
  }
  explicit Conversation(detail::Owned<benthic_conversation> handle) : handle_(std::move(handle)) {}
  Conversation(const Conversation& other) : Conversation(from_json(other.to_json())) {}
  Conversation(Conversation&&) noexcept = default;
  Conversation& operator=(Conversation other) noexcept {
    handle_ = std::move(other.handle_);
    return *this;
  }

  static Conversation from_json(std::string_view json) {
    return Conversation(detail::make<benthic_conversation>(benthic_conversation_from_json, json.data(), json.size()));
  }
  std::string to_json() const { return detail::collect<std::string>(benthic_conversation_to_json, handle()); }

  Conversation& add_system(std::string_view text) { return add_text("system", text); }
  Conversation& add_user(std::string_view text) { return add_text("user", text); }
  Conversation& add_assistant(std::string_view text) { return add_text("assistant", text); }
  // With its reasoning and calls.
  Conversation& add_reply(const Result& reply) { return add_json(reply.message.json); }
  Conversation& add_json(std::string_view message) {
    detail::check(benthic_conversation_add_json(handle(), message.data(), message.size()));
    return *this;
  }
  Conversation& add_tool_result(const std::string& call_id, std::string_view text) {
    detail::check(
        benthic_conversation_add_tool_result(handle(), detail::terminated(call_id), text.data(), text.size()));
    return *this;
  }
  Conversation& add_tool(const Tool& tool) {
    detail::check(benthic_conversation_add_tool(
        handle(), detail::terminated(tool.name), detail::terminated(tool.description),
        detail::terminated(tool.parameters), detail::OptionList().add("strict", tool.strict).get()));
    return *this;
  }

  benthic_conversation* handle() const { return handle_.get(); }

 private:
  Conversation& add_text(const char* role, std::string_view text) {
    detail::check(benthic_conversation_add_text(handle(), role, text.data(), text.size()));
    return *this;
  }

  detail::Owned<benthic_conversation> handle_;
};

}  // namespace benthic::inline v1
