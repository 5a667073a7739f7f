#pragma once

#include <string>
#include <thread>

#include "chat/chat_format.h"
#include "chat/reply.h"
#include "cli/reply_printer.h"

namespace benthic {

// A conversation at the command line. Each turn sends the whole history, and the engine computes only what is new.
class ChatSession {
 public:
  ChatSession(Engine& engine, Tokenizer tokenizer, ChatFormat format, Conversation opening, ReplyOptions options,
              ReplyOutput output);

  // `first` may have no text. A turn that fails is reported and forgotten, and the chat goes on.
  void talk_at_terminal(const Message& first);
  // The same for lines from a pipe, except that a failure or Ctrl-C ends the chat. False after Ctrl-C.
  bool talk_through_pipe(const Message& first);

 private:
  // False if the line asks to leave.
  bool handle(const std::string& line, const InterruptScope& interrupt);
  void ask(const std::string& question, const InterruptScope& interrupt);

  Engine& engine_;
  Replier replier_;
  ChatFormat format_;
  Conversation opening_;
  Conversation conversation_;
  std::vector<PlacedImage> attached_;  // for the next message
  ReplyOptions options_;
  ReplyOutput output_;
  std::jthread idle_work_;  // steps the engine while the user types
};

}  // namespace benthic
