#pragma once

#include <stop_token>
#include <utility>

#include "agent/events.h"

namespace benthic {

// The caller's side of a run: its listener and its wish to stop. Only the caller's thread may use it.
class Observer {
 public:
  // The longest wait between two questions to is_cancelled().
  static constexpr double kPollSeconds = 0.05;

  Observer(const AgentListener& listener, std::stop_token stop) : listener_(listener), stop_(std::move(stop)) {}

  int round() const { return round_; }
  void begin_round() { ++round_; }

  template <class Detail>
  void tell(Detail detail) const {
    if (listener_.on_event) listener_.on_event({round_, std::move(detail)});
  }

  bool approves(const ToolCall& call) const { return listener_.approve && listener_.approve(call); }

  // A yes is final.
  bool is_cancelled() {
    cancelled_ = cancelled_ || stop_.stop_requested() || (listener_.is_cancelled && listener_.is_cancelled());
    return cancelled_;
  }

  const std::stop_token& stop_token() const { return stop_; }

 private:
  const AgentListener& listener_;
  std::stop_token stop_;
  int round_ = 0;
  bool cancelled_ = false;
};

}  // namespace benthic
