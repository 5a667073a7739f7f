#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "chat/adapt.h"
#include "chat/message.h"
#include "text/jinja/template.h"

namespace benthic {

struct ReplySyntax;

enum class Ending {
  reply,         // with the opening of the assistant's next turn
  history,       // after the last message
  continuation,  // inside the last message, which is the assistant's: the reply holds only what it adds
};

// A model's Jinja template, and what trial renderings showed that it can express. Any thread may use it.
class ChatTemplate {
 public:
  // `name` begins each error, such as "the model's chat template". The tokens are given by their text.
  ChatTemplate(std::string_view source, std::string name, std::string bos_token, std::string eos_token);

  // The text that transformers renders, after adapt() has rewritten whatever the template would refuse or lose.
  jinja::MarkedText render(const Conversation& conversation, Ending ending) const;

  const TemplateAbilities& abilities() const { return abilities_; }
  const ReplySyntax& syntax() const { return *syntax_; }
  // What the template writes after the text of a user's or an assistant's message.
  std::string text_after(Role role) const;

 private:
  jinja::MarkedText render_as_is(const Conversation& conversation, Ending ending, bool arguments_as_text) const;
  // Empty if the template refuses.
  std::string trial(const Conversation& conversation, bool arguments_as_text = false) const;
  jinja::MarkedText render_unfinished(Conversation conversation) const;
  // Returns a conversation with one call, if the template shows tools and calls.
  std::string find_abilities();

  jinja::Template template_;
  std::string bos_token_;
  std::string eos_token_;
  TemplateAbilities abilities_;
  std::shared_ptr<const ReplySyntax> syntax_;
  bool arguments_as_text_ = false;  // it pastes a call's arguments in, and fails on a dictionary
};

}  // namespace benthic
