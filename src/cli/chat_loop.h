#pragma once

#include <functional>
#include <string_view>

#include "agent/mixed_text.h"
#include "base/console.h"
#include "chat/chat_format.h"

// The chats of `run` and `agent`: reading messages, and the commands that start with a slash.

namespace benthic {

// The exit status after Ctrl-C.
inline constexpr int kInterrupted = 130;

struct ChatPartner {
  const ChatFormat& format;
  std::string_view work;  // what Ctrl-C stops, such as "a reply"
  // Returns false if Ctrl-C stopped it.
  std::function<bool(const MixedText&, const InterruptScope&)> answer;
  std::function<void()> clear;
};

// `first` may be empty. At a terminal, a turn that fails is reported and the chat goes on. From a pipe each line is a
// turn, and a failure or Ctrl-C ends the chat. False if Ctrl-C did.
bool hold_chat(const ChatPartner& partner, const MixedText& first);

}  // namespace benthic
