#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "benthic/benthic.h"

namespace benthic::inline v1 {

struct Progress {
  int total = 0;   // tokens in the prompt
  int reused = 0;  // from the cache
  int done = 0;    // reused or computed
  double seconds = 0;
};

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // a JSON object
};

struct ToolResult {
  std::string call_id;
  std::string name;
  std::string text;  // what the model reads
  bool is_error = false;
  double seconds = 0;
  int images = 0;  // that it sees
};

// What the assistant wrote.
struct Message {
  std::string text;
  std::string reasoning;
  std::vector<ToolCall> calls;
  std::string json;  // all of it, for Conversation::add_json
};

// See benthic_result.
struct Result {
  std::string finish;
  std::string text;
  Message message;
  std::vector<benthic_token> tokens;
  int reused = 0;
  int computed = 0;
  int generated = 0;
  int rounds = 0;
  int calls = 0;
  int invalid_calls = 0;
  double seconds = 0;
};

// Every member is optional. They are called on the thread that asked for the work, and may use the library.
// An exception from one cancels the work, and goes on to the caller.
struct Listener {
  std::function<void(const Progress&)> on_progress{};
  std::function<void(std::string_view)> on_reasoning{};
  std::function<void(std::string_view)> on_text{};
  std::function<void(const Result&)> on_message{};  // each finished reply
  std::function<void(const ToolCall&)> on_tool_call{};
  std::function<void(const ToolCall&, std::string_view problem)> on_invalid_call{};
  std::function<void(const ToolResult&)> on_tool_result{};
  std::function<void(const Result&)> on_done{};
  std::stop_token stop{};  // cancels the work, from any thread
};

namespace detail {

inline std::string copy_of(const benthic_text& text) { return {text.data, text.size}; }

inline ToolCall copy_of(const benthic_call& call) {
  return {copy_of(call.id), copy_of(call.name), copy_of(call.arguments)};
}

inline Message copy_of(const benthic_message& message) {
  Message copy{copy_of(message.text), copy_of(message.reasoning), {}, copy_of(message.json)};
  for (size_t index = 0; index < message.call_count; ++index) copy.calls.push_back(copy_of(*message.calls[index]));
  return copy;
}

inline Result copy_of(const benthic_result& result) {
  return {.finish = result.finish,
          .text = copy_of(result.text),
          .message = copy_of(*result.message),
          .tokens = {result.tokens, result.tokens + result.token_count},
          .reused = result.reused,
          .computed = result.computed,
          .generated = result.generated,
          .rounds = result.rounds,
          .calls = result.calls,
          .invalid_calls = result.invalid_calls,
          .seconds = result.seconds};
}

inline void tell(const Listener& listener, const benthic_event& event) {
  const auto call = [](const auto& function, const auto&... arguments) {
    if (function) function(arguments...);
  };
  const std::string_view text(event.text.data, event.text.size);
  switch (event.type) {
    case BENTHIC_EVENT_PROGRESS: {
      const benthic_progress& progress = *event.progress;
      return call(listener.on_progress, Progress{progress.total, progress.reused, progress.done, progress.seconds});
    }
    case BENTHIC_EVENT_REASONING:
      return call(listener.on_reasoning, text);
    case BENTHIC_EVENT_TEXT:
      return call(listener.on_text, text);
    case BENTHIC_EVENT_MESSAGE:
      return call(listener.on_message, copy_of(*event.result));
    case BENTHIC_EVENT_TOOL_CALL:
      return call(listener.on_tool_call, copy_of(*event.call));
    case BENTHIC_EVENT_INVALID_CALL:
      return call(listener.on_invalid_call, copy_of(*event.call), text);
    case BENTHIC_EVENT_TOOL_RESULT:
      return call(listener.on_tool_result,
                  ToolResult{copy_of(event.call->id), copy_of(event.call->name), std::string(text), event.is_error != 0,
                             event.seconds, event.images});
    case BENTHIC_EVENT_DONE:
      return call(listener.on_done, copy_of(*event.result));
    default:
      return;
  }
}

}  // namespace detail
}  // namespace benthic::inline v1
