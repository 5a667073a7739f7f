#pragma once

#include <concepts>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "benthic/cpp/content.h"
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
  Prompt& add_image(const Image& image) {
    detail::check(benthic_prompt_add_image(handle(), image.file.data(), image.file.size()));
    return *this;
  }
  // Rows of `width` values, which must be the model's input_embedding_size.
  Prompt& add_embeddings(std::span<const float> values, size_t width, const EmbeddingOptions& options = {}) {
    if (width == 0 || values.size() % width != 0) {
      throw Error(BENTHIC_INVALID_ARGUMENT,
                  std::to_string(values.size()) + " values are not whole rows of width " + std::to_string(width));
    }
    detail::OptionList list;
    list.add("columns", options.columns).add("token", options.token);
    detail::check(benthic_prompt_add_embeddings(handle(), values.data(), values.size() / width, width, list.get()));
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

// Messages and tools. A text or a Content converts to one with a single message from the user.
class Conversation {
 public:
  Conversation() : handle_(detail::make<benthic_conversation>(benthic_conversation_create)) {}
  template <std::convertible_to<std::string_view> Text>
  Conversation(const Text& text) : Conversation() {
    add_user(text);
  }
  Conversation(const Content& content) : Conversation() { add_user(content); }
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

  Conversation& add_system(const Content& content) { return add("system", content); }
  Conversation& add_user(const Content& content) { return add("user", content); }
  Conversation& add_assistant(const Content& content) { return add("assistant", content); }
  // With its reasoning and calls.
  Conversation& add_reply(const Result& reply) { return add_json(reply.message.json); }
  Conversation& add_json(std::string_view message) {
    detail::check(benthic_conversation_add_json(handle(), message.data(), message.size()));
    return *this;
  }
  Conversation& add_tool_result(const std::string& call_id, const Content& content) {
    const std::vector<benthic_part> parts = content.parts();
    detail::check(
        benthic_conversation_add_tool_result_parts(handle(), detail::terminated(call_id), parts.data(), parts.size()));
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
  Conversation& add(const char* role, const Content& content) {
    const std::vector<benthic_part> parts = content.parts();
    detail::check(benthic_conversation_add_parts(handle(), role, parts.data(), parts.size()));
    return *this;
  }

  detail::Owned<benthic_conversation> handle_;
};

}  // namespace benthic::inline v1
