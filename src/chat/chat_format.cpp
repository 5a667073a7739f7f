#include "chat/chat_format.h"

#include <algorithm>

#include "base/error.h"
#include "chat/image_prompt.h"
#include "chat/reply_syntax.h"
#include "chat/scanning.h"

namespace benthic {
namespace {

std::string piece_or_nothing(const Tokenizer& tokenizer, std::optional<Token> token) {
  return std::string(token ? tokenizer.piece(*token) : "");
}

bool includes(const std::vector<Token>& tokens, Token token) {
  return std::find(tokens.begin(), tokens.end(), token) != tokens.end();
}

}  // namespace

ChatFormat::ChatFormat(const Tokenizer& tokenizer, std::string_view source, std::vector<Token> stop_tokens,
                       std::string name)
    : tokenizer_(tokenizer),
      template_(source, name, piece_or_nothing(tokenizer, tokenizer.bos()),
                piece_or_nothing(tokenizer, tokenizer.eos())),
      stop_tokens_(std::move(stop_tokens)) {
  if (source.empty()) fail(ErrorKind::invalid_argument, "{} is empty", name);
  add_ender_of(Role::assistant, stop_tokens_);
  message_enders_ = stop_tokens_;
  add_ender_of(Role::user, message_enders_);
}

Prompt ChatFormat::render(const Conversation& conversation, Ending ending) const {
  const jinja::MarkedText text = template_.render(conversation, ending);
  std::vector<ByteRange> literal;
  for (const auto& mark : text.marks()) literal.push_back({mark.begin, mark.end});

  Prompt prompt{.tokens = tokenizer_.encode(text.bytes(), {.literal = literal, .add_bos = true})};
  insert_images(conversation, tokenizer_, image_sizing_, prompt);
  prompt.stop_tokens = stop_tokens_;
  // No message can spell an ender, so each one is the template's. The first token may be a BOS that is also the EOS.
  for (int index = 2; index < std::ssize(prompt.tokens); ++index) {
    if (includes(message_enders_, prompt.tokens[index - 1])) prompt.boundaries.push_back(index);
  }
  describe_reply(conversation, ending, prompt);
  return prompt;
}

Prompt ChatFormat::render_next_start(const Conversation& conversation) const {
  const auto followed_by = [&](const char* text) {
    Conversation longer = conversation;
    if (longer.messages.empty() || longer.messages.back().tool_calls.empty()) {
      longer.messages.push_back({Role::user, text});
      return render(longer);
    }
    for (const ToolCall& call : conversation.messages.back().tool_calls) {
      longer.messages.push_back({.role = Role::tool, .text = text, .tool_call_id = call.id, .tool_name = call.name});
    }
    return render(longer);
  };
  Prompt start = followed_by("a");
  const Prompt other = followed_by("7");
  start.tokens.erase(std::ranges::mismatch(start.tokens, other.tokens).in1, start.tokens.end());
  std::erase_if(start.boundaries, [&](int boundary) { return boundary > std::ssize(start.tokens); });
  std::erase_if(start.inserts, [&](const auto& at) { return at.first + at.second.tokens > std::ssize(start.tokens); });
  return start;
}

void ChatFormat::add_ender_of(Role role, std::vector<Token>& tokens) const {
  for (const Token token : tokenizer_.encode(template_.text_after(role))) {
    if (is_blank(tokenizer_.piece(token))) continue;
    if (tokenizer_.is_control(token) && !includes(tokens, token)) tokens.push_back(token);
    return;
  }
}

void ChatFormat::describe_reply(const Conversation& conversation, Ending ending, Prompt& prompt) const {
  prompt.tools = conversation.tools;
  for (const Message& message : conversation.messages) {
    for (const ToolCall& call : message.tool_calls) prompt.call_ids.push_back(call.id);
  }
  const auto last = std::find_if(prompt.tokens.rbegin(), prompt.tokens.rend(),
                                 [&](Token token) { return !is_blank(tokenizer_.piece(token)); });
  const std::string_view last_piece = last == prompt.tokens.rend() ? "" : tokenizer_.piece(*last);
  ReplySyntax syntax = template_.syntax();
  prompt.next = last_piece == syntax.reasoning_start ? Prompt::Next::reasoning : Prompt::Next::reply;
  // That is how templates turn thinking off.
  if (last_piece == syntax.reasoning_end) syntax.expects_reasoning = false;
  prompt.syntax = std::make_shared<const ReplySyntax>(std::move(syntax));
  if (ending == Ending::continuation && !conversation.messages.back().text.empty()) {
    prompt.next = Prompt::Next::answer;
    prompt.answer = conversation.messages.back().text;
  }
}

}  // namespace benthic
