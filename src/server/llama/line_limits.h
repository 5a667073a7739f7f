#pragma once

#include <optional>
#include <string_view>

namespace benthic::llama {

// Ends a code suggestion at the edge of a line: once it leaves its block, or once it has taken too long.
class LineLimits {
 public:
  // 0 turns either off.
  LineLimits(int least_indent, double most_seconds) : least_indent_(least_indent), most_seconds_(most_seconds) {}

  // The part of the reply's next piece that stays. `now` is in seconds, and the first piece starts the clock.
  std::string_view admit(std::string_view text, double now);
  bool is_reached() const { return is_reached_; }

 private:
  int least_indent_;
  double most_seconds_;
  std::optional<double> started_at_;
  std::optional<int> indent_;  // while the line is blank so far, and not the first
  bool is_reached_ = false;
};

}  // namespace benthic::llama
