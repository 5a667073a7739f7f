#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/reply.h"

namespace benthic {

// The kinds from `progress` to `call_end` mean what the members of ReplyListener do, and come in the same order.
struct Event {
  enum class Kind {
    keep_alive,  // it is time to show the client that the server is still there
    progress,
    prompt_token,  // with Job::score_prompt, before the first token
    token,
    reasoning,
    text,
    call_start,
    call_arguments,
    call_end,
    done,  // the choice's last; see Generation::reply
  };

  Kind kind = Kind::keep_alive;
  int choice = 0;      // counts on from one job to the next
  Progress progress;   // progress
  Token token = 0;     // prompt_token, token
  Logprobs logprobs;   // prompt_token, and token with Job::top_logprobs
  std::string text;    // reasoning, text, call_arguments
  int call_index = 0;  // call_start, call_arguments, call_end
  ToolCall call;       // call_start, call_end
};

// Replies under way, read on the handler's thread. The engine never waits for the reader. Destroying it stops the work,
// and what was computed stays in the cache.
//
//     Generation generation = service.start(std::move(job), exchange);
//     exchange.begin_stream();
//     while (const std::optional<Event> event = generation.next()) { ... }
class Generation {
 public:
  class State;
  explicit Generation(std::unique_ptr<State> state);
  Generation(Generation&&) noexcept;
  ~Generation();

  // Waits for an event. Nothing once every choice is done. Throws if a choice fails, if the server cuts it short in
  // order to stop, or if the client has gone.
  //
  // Keep-alives come at a steady rate, whatever other events do. If the exchange has begun no stream, next() deals with
  // them itself, through Exchange::keep_alive.
  std::optional<Event> next();
  // Skips the events that are left.
  void wait();
  // Ends a choice within a step. It still gets its `done`, with the reason `stopped`.
  void stop(int choice);

  int choices() const;
  // After the choice's `done`. Its reason is neither `error` nor `cancelled`.
  const Reply& reply(int choice = 0) const;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace benthic
