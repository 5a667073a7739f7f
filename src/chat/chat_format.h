#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/chat_template.h"
#include "chat/prompt.h"
#include "images/sizing.h"
#include "text/tokenizer.h"

namespace benthic {

// Turns conversations into prompts for one model. Any thread may use it.
class ChatFormat {
 public:
  // `stop_tokens` are those that the model's files name. Throws if the template is empty or cannot be parsed.
  ChatFormat(const Tokenizer& tokenizer, std::string_view source, std::vector<Token> stop_tokens,
             std::string name = "the model's chat template");

  // Without a sizing, as at first, a conversation with an image is refused.
  void set_image_sizing(const std::optional<ImageSizing>& sizing) { image_sizing_ = sizing; }
  bool takes_images() const { return image_sizing_.has_value(); }

  // The tokens depend on nothing but the conversation. They start with at most one BOS.
  Prompt render(const Conversation& conversation, Ending ending = Ending::reply) const;

  // What every prompt starts with that adds a user's message, or the results of its calls, to this conversation.
  Prompt render_next_start(const Conversation& conversation) const;

  const ChatTemplate& chat_template() const { return template_; }
  // With the token that ends the assistant's turn in the template.
  const std::vector<Token>& stop_tokens() const { return stop_tokens_; }

 private:
  void add_ender_of(Role role, std::vector<Token>& tokens) const;
  void describe_reply(const Conversation& conversation, Ending ending, Prompt& prompt) const;

  Tokenizer tokenizer_;
  ChatTemplate template_;
  std::vector<Token> stop_tokens_;
  std::vector<Token> message_enders_;
  std::optional<ImageSizing> image_sizing_;
};

}  // namespace benthic
