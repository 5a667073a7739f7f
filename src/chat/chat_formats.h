#pragma once

#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/chat_format.h"

namespace benthic {

// A model's formats. Some models have a second template for conversations with tools. Any thread may use it.
class ChatFormats {
 public:
  // As a Package gives them. Throws if `chat_template` is empty or cannot be parsed. A fault in `tool_template` is
  // thrown only to a conversation that needs it.
  ChatFormats(const Tokenizer& tokenizer, std::string_view chat_template, std::string_view tool_template,
              const std::vector<Token>& stop_tokens);
  // One format for every conversation.
  explicit ChatFormats(ChatFormat format) : plain_(std::move(format)) {}

  void set_image_sizing(const std::optional<ImageSizing>& sizing);
  bool takes_images() const { return plain_.takes_images(); }

  const ChatFormat& plain() const { return plain_; }
  const ChatFormat& with_tools() const;
  const ChatFormat& of(const Conversation& conversation) const {
    return conversation.tools.empty() ? plain() : with_tools();
  }

  Prompt render(const Conversation& conversation, Ending ending = Ending::reply) const {
    return of(conversation).render(conversation, ending);
  }

 private:
  ChatFormat plain_;
  std::optional<ChatFormat> with_tools_;
  std::exception_ptr tool_template_fault_;
};

}  // namespace benthic
