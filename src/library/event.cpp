#include "library/event.h"

#include <utility>

#include "agent/json_forms.h"

namespace benthic {
namespace {

const char* finish_of(const Message& message, FinishReason reason) {
  if (reason == FinishReason::max_tokens) return "max_tokens";
  if (reason == FinishReason::context_full) return "context_full";
  if (reason == FinishReason::cancelled) return "cancelled";
  if (!message.tool_calls.empty()) return "tool_calls";
  return reason == FinishReason::stopped ? "stop_string" : "answered";
}

struct FromAgent {
  Event operator()(const ProgressEvent& event) const {
    return {.type = BENTHIC_EVENT_PROGRESS, .progress = event.progress};
  }
  Event operator()(const ReasoningEvent& event) const { return {.type = BENTHIC_EVENT_REASONING, .text = event.text}; }
  Event operator()(const TextEvent& event) const { return {.type = BENTHIC_EVENT_TEXT, .text = event.text}; }
  Event operator()(const MessageEvent& event) const {
    return {.type = BENTHIC_EVENT_MESSAGE, .outcome = outcome_of(event.message, event.result)};
  }
  Event operator()(const ToolCallEvent& event) const { return {.type = BENTHIC_EVENT_TOOL_CALL, .call = event.call}; }
  Event operator()(const InvalidCallEvent& event) const {
    return {.type = BENTHIC_EVENT_INVALID_CALL, .text = event.problem, .call = event.call};
  }
  Event operator()(const ToolResultEvent& event) const {
    return {.type = BENTHIC_EVENT_TOOL_RESULT,
            .text = event.text,
            .call = {event.call_id, event.name},
            .seconds = event.seconds,
            .is_error = event.is_error,
            .images = static_cast<int>(event.images.size())};
  }
  Event operator()(const DoneEvent& event) const {
    const AgentResult& result = event.result;
    return {.type = BENTHIC_EVENT_DONE,
            .outcome = {.finish = name_of(result.finish),
                        .text = result.text,
                        .reused = result.reused,
                        .computed = result.computed,
                        .generated = result.generated,
                        .rounds = result.rounds,
                        .calls = result.calls,
                        .invalid_calls = result.invalid_calls,
                        .seconds = result.seconds}};
  }
};

benthic_text view_of(const std::string& text) { return {text.c_str(), text.size()}; }
benthic_call view_of(const ToolCall& call) { return {view_of(call.id), view_of(call.name), view_of(call.arguments)}; }

}  // namespace

Outcome outcome_of(const Result& result) {
  return {.reused = result.reused,
          .computed = result.computed,
          .seconds = result.queue_seconds + result.prefill_seconds + result.decode_seconds};
}

Outcome outcome_of(Message message, const Result& result) {
  Outcome outcome = outcome_of(result);
  outcome.finish = finish_of(message, result.reason);
  outcome.text = message.text;
  outcome.tokens = result.tokens;
  outcome.generated = static_cast<int>(result.tokens.size());
  outcome.rounds = 1;
  outcome.calls = static_cast<int>(message.tool_calls.size());
  outcome.message = std::move(message);
  return outcome;
}

Event event_of(const AgentEvent& event) {
  Event converted = std::visit(FromAgent(), event.detail);
  converted.round = event.round;
  return converted;
}

EventView::EventView(Event event) : event_(std::move(event)) {
  view_ = {.type = event_.type,
           .round = event_.round,
           .text = view_of(event_.text),
           .ticket = event_.ticket,
           .seconds = event_.seconds,
           .is_error = event_.is_error,
           .images = event_.images};
  switch (event_.type) {
    case BENTHIC_EVENT_PROGRESS:
      progress_ = {event_.progress.total, event_.progress.reused, event_.progress.done, event_.progress.seconds};
      view_.progress = &progress_;
      break;
    case BENTHIC_EVENT_MESSAGE:
    case BENTHIC_EVENT_DONE:
      view_.result = show_result();
      break;
    case BENTHIC_EVENT_TOOL_CALL:
    case BENTHIC_EVENT_INVALID_CALL:
    case BENTHIC_EVENT_TOOL_RESULT:
    case BENTHIC_EVENT_RUN_TOOL:
      call_ = view_of(event_.call);
      view_.call = &call_;
      break;
    default:
      break;
  }
}

const benthic_result* EventView::show_result() {
  const Outcome& outcome = event_.outcome;
  for (const ToolCall& call : outcome.message.tool_calls) calls_.push_back(view_of(call));
  for (const benthic_call& call : calls_) call_pointers_.push_back(&call);
  message_json_ = to_json(outcome.message);
  message_ = {view_of(outcome.message.text), view_of(outcome.message.reasoning), call_pointers_.data(), calls_.size(),
              view_of(message_json_)};
  result_ = {.finish = outcome.finish,
             .text = view_of(outcome.text),
             .message = &message_,
             .tokens = outcome.tokens.data(),
             .token_count = outcome.tokens.size(),
             .logits = outcome.logits.data(),
             .logit_count = outcome.logits.size(),
             .state = outcome.state.data(),
             .state_size = outcome.state.size(),
             .reused = outcome.reused,
             .computed = outcome.computed,
             .generated = outcome.generated,
             .rounds = outcome.rounds,
             .calls = outcome.calls,
             .invalid_calls = outcome.invalid_calls,
             .seconds = outcome.seconds};
  return &result_;
}

}  // namespace benthic
