#pragma once

#include "chat/reply_rules.h"
#include "chat/scanning.h"

namespace benthic {

// Tells reasoning from the answer, by token ids alone. Reasoning can open only before any other text.
class ReasoningTracker {
 public:
  enum class Part { start, reasoning, end, answer };

  explicit ReasoningTracker(const ReplyRules& rules)
      : rules_(rules),
        may_start_(rules.next == Prompt::Next::reply && rules.reasoning_start && rules.reasoning_end),
        is_inside_(rules.next == Prompt::Next::reasoning && rules.reasoning_end) {}

  Part push(Token token) {
    if (is_inside_) {
      is_inside_ = token != rules_.reasoning_end;
      tokens_ += is_inside_ ? 1 : 0;
      return is_inside_ ? Part::reasoning : Part::end;
    }
    is_inside_ = may_start_ && token == rules_.reasoning_start;
    may_start_ = may_start_ && !is_inside_ && is_blank(rules_.text_of(token, true));
    return is_inside_ ? Part::start : Part::answer;
  }

  bool may_start() const { return may_start_; }
  bool is_inside() const { return is_inside_; }
  // Between the markers.
  int tokens() const { return tokens_; }

 private:
  const ReplyRules& rules_;
  bool may_start_;
  bool is_inside_;
  int tokens_ = 0;
};

}  // namespace benthic
