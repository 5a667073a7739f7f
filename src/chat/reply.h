#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/message.h"
#include "chat/prompt.h"
#include "engine/request.h"
#include "text/tokenizer.h"

// From a prompt to streamed text:
//
//     const ChatFormat format(package.tokenizer, package.chat_template, package.stop_tokens);
//     const Prompt prompt = format.render({.messages = {{Role::user, "Why is the sea salty?"}}});
//     const Reply reply = Replier(package.tokenizer).generate(engine, prompt, options, listener);

namespace benthic {

class ChatFormat;
class Engine;
class ReplyGrammars;

enum class ToolChoice { automatic, none, required };

struct ReplyOptions {
  // Sampling, length, speculation and the rest. Its prompt, inserts, boundaries, constraint, on_progress, on_token and
  // on_finish are replaced, and its stop tokens add to the prompt's.
  Request request;
  std::vector<std::string> stop_strings;
  bool ignore_stop_tokens = false;      // forbids them, so that the reply runs to its limit
  std::optional<int> reasoning_budget;  // in tokens; then the reasoning is closed for the model

  // At most one of these shapes the answer. Reasoning stays free.
  std::string json_schema;
  bool strict_schema = false;  // as Tool::strict
  std::string grammar;         // GBNF

  ToolChoice tool_choice = ToolChoice::automatic;
  std::vector<std::string> allowed_tools;  // by default, all of the prompt's
  bool parallel_calls = true;
  // False lets the model write any call, and reports those that are invalid. A required call is constrained anyway.
  bool constrain_calls = true;
};

// Every member is optional. They are called on the thread that steps the engine.
struct ReplyListener {
  std::function<void(const Progress&)> on_progress;
  // Never empty, and always valid UTF-8.
  std::function<void(std::string_view)> on_reasoning;
  std::function<void(std::string_view)> on_text;
  // Calls count from 0. One starts with its id and its whole name, and no arguments. The pieces that follow are valid
  // UTF-8, and join to its JSON arguments. A call that is cut short or invalid never ends.
  std::function<void(int index, const ToolCall&)> on_call_start;
  std::function<void(int index, std::string_view)> on_call_arguments;
  std::function<void(int index, const ToolCall&)> on_call_end;
  // Each sampled token and its raw logits, before whatever it adds is reported.
  std::function<void(Token, std::span<const float> logits)> on_token;
  // Asked after each chunk of the prompt and each token. What was computed before a yes stays in the cache.
  std::function<bool()> is_cancelled;
};

struct InvalidCall {
  ToolCall call;  // as much of it as was written
  std::string problem;
};

struct Reply {
  Message message{Role::assistant};  // ready to join the conversation; its calls are complete
  std::vector<InvalidCall> invalid_calls;
  int reasoning_tokens = 0;
  std::optional<std::string> stop_string;
  Result result;  // its reason is `stopped` only for a stop string
};

// Writes replies in one vocabulary, and keeps the grammars that they needed. Copies share them. Any thread may use it.
class Replier {
 public:
  explicit Replier(Tokenizer tokenizer);

  // Waits for the reply, and throws if the request is refused or fails.
  Reply generate(Engine& engine, const Prompt& prompt, const ReplyOptions& options, ReplyListener listener = {}) const;
  // The same work, as a request for Engine::submit. `on_reply` is called once, last, and must not throw.
  // Throws invalid_argument for a bad schema, grammar or choice of tools, and for a strict tool that cannot be
  // enforced.
  Request request(const Prompt& prompt, const ReplyOptions& options, ReplyListener listener,
                  std::function<void(Reply)> on_reply) const;

  // A template may write a finished turn differently from how it was generated, as when it drops the reasoning. If so,
  // this submits idle work that computes the new form before the next message comes, and returns true. Some thread has
  // to step the engine. `conversation` ends with the reply's message; the other arguments are those of that turn.
  static bool prepare_next_turn(Engine& engine, const ChatFormat& format, const Conversation& conversation,
                                const Prompt& prompt, const Reply& reply, const ReplyOptions& options);

  const Tokenizer& tokenizer() const { return tokenizer_; }

 private:
  Tokenizer tokenizer_;
  std::shared_ptr<ReplyGrammars> grammars_;
};

}  // namespace benthic
