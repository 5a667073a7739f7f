#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/message.h"
#include "chat/prompt.h"
#include "engine/request.h"

// From a prompt to streamed text:
//
//     const ChatFormat format(package.tokenizer, package.chat_template, package.stop_tokens);
//     const Prompt prompt = format.render({.messages = {{Role::user, "Why is the sea salty?"}}});
//     const Reply reply = generate_reply(engine, package.tokenizer, prompt, options, listener);

namespace benthic {

class Engine;
class Tokenizer;

struct ReplyOptions {
  // Sampling, length, speculation and the rest. Its prompt, boundaries, on_progress, on_token and on_finish are
  // replaced, and its stop tokens add to the prompt's.
  Request request;
  std::vector<std::string> stop_strings;
  bool ignore_stop_tokens = false;  // forbids them, so that the reply runs to its limit
};

// Every member is optional. They are called on the thread that steps the engine.
struct ReplyListener {
  std::function<void(const Progress&)> on_progress;
  // Never empty, and always valid UTF-8.
  std::function<void(std::string_view)> on_reasoning;
  std::function<void(std::string_view)> on_text;
  // Asked after each chunk of the prompt and each token. What was computed before a yes stays in the cache.
  std::function<bool()> is_cancelled;
};

struct Reply {
  Message message{Role::assistant};  // ready to join the conversation
  std::optional<std::string> stop_string;
  Result result;  // its reason is `stopped` only for a stop string
};

// Waits for the reply, and throws if the request is refused or fails.
Reply generate_reply(Engine& engine, const Tokenizer& tokenizer, const Prompt& prompt, const ReplyOptions& options,
                     ReplyListener listener = {});

// The same work, as a request for Engine::submit. `on_reply` is called once, last, and must not throw.
Request reply_request(const Tokenizer& tokenizer, const Prompt& prompt, const ReplyOptions& options,
                      ReplyListener listener, std::function<void(Reply)> on_reply);

}  // namespace benthic
