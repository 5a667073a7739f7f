#include "cli/chat_session.h"

#include <utility>

#include "engine/engine.h"

namespace benthic {

ChatSession::ChatSession(Engine& engine, Tokenizer tokenizer, ChatFormat format, Conversation opening,
                         ReplyOptions options, ReplyOutput output)
    : engine_(engine),
      replier_(std::move(tokenizer)),
      format_(std::move(format)),
      opening_(std::move(opening)),
      conversation_(opening_),
      options_(std::move(options)),
      output_(output) {}

int ChatSession::talk(const MixedText& first) {
  const auto answer = [this](const MixedText& question, const InterruptScope& interrupt) {
    ask(question, interrupt);
    return !interrupt.interrupted();
  };
  return hold_chat({format_, "a reply", answer, [this] { conversation_ = opening_; }}, first) ? 0 : kInterrupted;
}

void ChatSession::ask(const MixedText& question, const InterruptScope& interrupt) {
  Conversation next = conversation_;
  next.messages.push_back({.text = question.text, .images = question.images});
  const Prompt prompt = format_.render(next);
  idle_work_ = {};
  const Reply reply = print_reply(engine_, replier_, prompt, options_, output_, interrupt);
  // A question that got no answer stays, so that a document need not be sent again; the next one follows it.
  if (!reply.message.text.empty()) next.messages.push_back(reply.message);
  conversation_ = std::move(next);
  if (!reply.message.text.empty() &&
      Replier::prepare_next_turn(engine_, format_, conversation_, prompt, reply, options_)) {
    idle_work_ = std::jthread([this](const std::stop_token& stop) { engine_.serve(stop); });
  }
}

}  // namespace benthic
