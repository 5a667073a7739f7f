#include "agent/relay.h"

#include <cmath>
#include <set>

#include "agent/mailbox.h"
#include "agent/repetition.h"
#include "engine/engine.h"

namespace benthic {
namespace {

using Letter = std::variant<ProgressEvent, ReasoningEvent, TextEvent, Reply>;

// What the stepping thread works on. The rest is its own until the reply has come through the mailbox.
struct Shared {
  Mailbox<Letter> mailbox;
  std::set<std::string> calls;
  CycleDetector cycles;
  bool has_enough_calls = false;
  bool cycled = false;
};

ReplyListener listener_for(const std::shared_ptr<Shared>& shared, const AgentOptions& options) {
  ReplyListener listener;
  listener.on_progress = [shared](const Progress& progress) { shared->mailbox.put(ProgressEvent{progress}); };
  listener.on_reasoning = [shared](std::string_view text) { shared->mailbox.put(ReasoningEvent{std::string(text)}); };
  listener.on_text = [shared](std::string_view text) { shared->mailbox.put(TextEvent{std::string(text)}); };
  listener.on_call_end = [shared, most = options.max_calls](int, const ToolCall& call) {
    const bool is_new = shared->calls.insert(call_key(call)).second;
    if (!is_new || std::ssize(shared->calls) >= most) shared->has_enough_calls = true;
  };
  if (options.max_repeats > 0) {
    listener.on_token = [shared](Token token, std::span<const float>) { shared->cycled |= shared->cycles.push(token); };
  }
  listener.is_cancelled = [shared] { return shared->has_enough_calls || shared->cycled; };
  return listener;
}

void forward(Letter& letter, const Observer& observer) {
  if (auto* progress = std::get_if<ProgressEvent>(&letter)) observer.tell(*progress);
  if (auto* reasoning = std::get_if<ReasoningEvent>(&letter)) observer.tell(std::move(*reasoning));
  if (auto* text = std::get_if<TextEvent>(&letter)) observer.tell(std::move(*text));
}

}  // namespace

RelayedReply relay_reply(Engine& engine, const Replier& replier, const Prompt& prompt, const AgentOptions& options,
                         Observer& observer) {
  const auto shared = std::make_shared<Shared>();
  const auto on_reply = [shared](Reply reply) { shared->mailbox.put(std::move(reply)); };
  const RequestId id = engine.submit(replier.request(prompt, options.reply, listener_for(shared, options), on_reply));
  const std::stop_callback cancel_at_once(observer.stop_token(), [&engine, id] { engine.cancel(id); });

  std::optional<Letter> letter;
  const auto is_over = [&letter] { return letter && std::holds_alternative<Reply>(*letter); };
  try {
    for (letter = shared->mailbox.take(0); !is_over(); letter = shared->mailbox.take(Observer::kPollSeconds)) {
      if (letter) forward(*letter, observer);
      if (observer.is_cancelled()) engine.cancel(id);
    }
  } catch (...) {
    engine.cancel(id);
    while (!is_over()) letter = shared->mailbox.take(INFINITY);
    throw;
  }
  Reply& reply = std::get<Reply>(*letter);
  if (reply.result.error) std::rethrow_exception(reply.result.error);
  return {std::move(reply), shared->cycled};
}

}  // namespace benthic
