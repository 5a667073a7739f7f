#include "chat/chat_formats.h"

#include "base/error.h"

namespace benthic {

ChatFormats::ChatFormats(const Tokenizer& tokenizer, std::string_view chat_template, std::string_view tool_template,
                         const std::vector<Token>& stop_tokens)
    : plain_(tokenizer, chat_template, stop_tokens) {
  if (tool_template.empty() || tool_template == chat_template) return;
  try {
    with_tools_.emplace(tokenizer, tool_template, stop_tokens, "the model's template for tools");
  } catch (const Error&) {
    tool_template_fault_ = std::current_exception();
  }
}

void ChatFormats::set_image_sizing(const std::optional<ImageSizing>& sizing) {
  plain_.set_image_sizing(sizing);
  if (with_tools_) with_tools_->set_image_sizing(sizing);
}

const ChatFormat& ChatFormats::with_tools() const {
  if (tool_template_fault_) std::rethrow_exception(tool_template_fault_);
  return with_tools_ ? *with_tools_ : plain_;
}

}  // namespace benthic
