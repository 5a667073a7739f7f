#include "cli/chat_session.h"

#include <cstdio>
#include <iostream>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "cli/chat_flags.h"
#include "cli/image_command.h"
#include "cli/line_editor.h"
#include "engine/engine.h"
#include "text/text_file.h"

namespace benthic {
namespace {

constexpr const char* kHelp =
    "Ctrl-C stops a reply. End a line with \\ to write another. /clear starts afresh; /exit or Ctrl-D leaves.\n";

}  // namespace

ChatSession::ChatSession(Engine& engine, Tokenizer tokenizer, ChatFormat format, Conversation opening,
                         ReplyOptions options, ReplyOutput output)
    : engine_(engine),
      replier_(std::move(tokenizer)),
      format_(std::move(format)),
      opening_(std::move(opening)),
      conversation_(opening_),
      options_(std::move(options)),
      output_(output) {}

void ChatSession::talk_at_terminal(const Message& first) {
  attached_ = first.images;
  const InterruptScope between_turns(InterruptScope::Mode::quiet);
  LineEditor editor;
  handle("/help", between_turns);
  for (std::optional<std::string> line = first.text; line; line = editor.read_message()) {
    try {
      if (!handle(*line, InterruptScope(InterruptScope::Mode::quiet))) return;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::io) throw;
      const bool is_full = error.kind() == ErrorKind::context_overflow;
      notice("error: {}{}", error.what(), is_full ? " (/clear starts afresh)" : "");
    }
  }
}

bool ChatSession::talk_through_pipe(const Message& first) {
  attached_ = first.images;
  std::string line = first.text;
  for (std::string bytes;; line = decode_text_file(bytes, "the standard input")) {
    {
      const InterruptScope interrupt(InterruptScope::Mode::once);
      if (!handle(line, interrupt)) return true;
      if (interrupt.interrupted()) return false;
    }
    if (!std::getline(std::cin, bytes)) return true;
    if (bytes.ends_with('\r')) bytes.pop_back();
  }
}

bool ChatSession::handle(const std::string& line, const InterruptScope& interrupt) {
  if (line == "/exit" || line == "/quit") return false;
  if (line == "/help") {
    std::fputs(kHelp, stderr);
    if (format_.takes_images()) std::fputs(kImageHelp, stderr);
  } else if (const std::optional<PlacedImage> image = read_image_command(line, format_)) {
    attached_.push_back(*image);
  } else if (line == "/clear") {
    conversation_ = opening_;
    attached_.clear();
  } else if (line.find_first_not_of(" \t\n") != std::string::npos) {
    ask(checked_utf8(line, "the message"), interrupt);
  }
  return true;
}

void ChatSession::ask(const std::string& question, const InterruptScope& interrupt) {
  Conversation next = conversation_;
  next.messages.push_back({.text = question, .images = std::exchange(attached_, {})});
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
