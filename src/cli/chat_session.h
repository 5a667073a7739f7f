#pragma once

#include <thread>

#include "chat/chat_format.h"
#include "chat/reply.h"
#include "cli/chat_loop.h"
#include "cli/reply_printer.h"

namespace benthic {

// A conversation at the command line. Each turn sends the whole history, and the engine computes only what is new.
class ChatSession {
 public:
  ChatSession(Engine& engine, Tokenizer tokenizer, ChatFormat format, Conversation opening, ReplyOptions options,
              ReplyOutput output);

  // Returns the exit status. `first` may be empty. A turn that fails is forgotten.
  int talk(const MixedText& first);

 private:
  void ask(const MixedText& question, const InterruptScope& interrupt);

  Engine& engine_;
  Replier replier_;
  ChatFormat format_;
  Conversation opening_;
  Conversation conversation_;
  ReplyOptions options_;
  ReplyOutput output_;
  std::jthread idle_work_;  // steps the engine while the user types
};

}  // namespace benthic
