#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chat/reply_rules.h"

namespace benthic {

// Watches prose for the start of a call. The result does not depend on how the text is cut.
class CallFinder {
 public:
  struct Split {
    std::string prose;
    std::optional<std::string> call;  // from its trigger on
  };
  // A trigger of which the text so far ends with a part.
  struct Pending {
    std::string_view missing;
    std::string_view sequel;
  };

  explicit CallFinder(const ReplyRules& rules) : rules_(rules) {}

  bool opens_call(Token token) const { return token == rules_.opener && (at_start() || !rules_.is_shaped); }
  Split push(std::string_view text);
  // What was held back because it could still become a trigger.
  std::string finish() { return std::exchange(held_, {}); }

  // Nothing but white space has come.
  bool at_start() const { return at_start_ && held_.empty(); }
  std::vector<Pending> pending() const;

 private:
  const ReplyRules& rules_;
  std::string held_;
  bool at_start_ = true;  // before `held_`
};

}  // namespace benthic
