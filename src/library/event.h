#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "agent/events.h"
#include "benthic/benthic.h"

namespace benthic {

// What a benthic_result tells.
struct Outcome {
  const char* finish = "computed";
  std::string text;
  Message message{Role::assistant};
  std::vector<Token> tokens;
  std::vector<float> logits;
  std::vector<std::byte> state;
  int reused = 0;
  int computed = 0;
  int generated = 0;
  int rounds = 0;
  int calls = 0;
  int invalid_calls = 0;
  double seconds = 0;
};

// Of a request that writes nothing.
Outcome outcome_of(const Result& result);
// Of one reply.
Outcome outcome_of(Message message, const Result& result);

// What a benthic_event tells.
struct Event {
  int32_t type = 0;
  int round = 1;
  std::string text;
  Progress progress;
  ToolCall call;
  Outcome outcome;
  uint64_t ticket = 0;
  double seconds = 0;
  bool is_error = false;
  int images = 0;
};

Event event_of(const AgentEvent& event);

// An event, and the C structures that point into it.
class EventView {
 public:
  explicit EventView(Event event);
  EventView(const EventView&) = delete;
  EventView& operator=(const EventView&) = delete;

  const benthic_event* get() const { return &view_; }

 private:
  const benthic_result* show_result();

  const Event event_;
  benthic_event view_{};
  benthic_progress progress_{};
  benthic_call call_{};
  benthic_result result_{};
  benthic_message message_{};
  std::string message_json_;
  std::vector<benthic_call> calls_;
  std::vector<const benthic_call*> call_pointers_;
};

}  // namespace benthic
