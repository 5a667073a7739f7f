#include "chat/call_finder.h"

#include "chat/scanning.h"

namespace benthic {

CallFinder::Split CallFinder::push(std::string_view text) {
  held_ += text;
  for (size_t at = 0; at < held_.size(); ++at) {
    const std::string_view rest = std::string_view(held_).substr(at);
    bool may_match = false;
    for (const CallTrigger& trigger : rules_.triggers) {
      if (trigger.text.front() != rest.front() || (trigger.only_at_start && !at_start_)) continue;
      if (rest.starts_with(trigger.text)) {
        const std::string whole = finish();
        return {whole.substr(0, at), whole.substr(at)};
      }
      may_match = may_match || trigger.text.starts_with(rest);
    }
    if (may_match) {
      Split split{held_.substr(0, at)};
      held_.erase(0, at);
      return split;
    }
    at_start_ = at_start_ && is_blank(rest.substr(0, 1));
  }
  return {finish()};
}

std::vector<CallFinder::Pending> CallFinder::pending() const {
  std::vector<Pending> pending;
  if (held_.empty()) return pending;
  for (const CallTrigger& trigger : rules_.triggers) {
    if ((at_start_ || !trigger.only_at_start) && trigger.text.starts_with(held_)) {
      pending.push_back({std::string_view(trigger.text).substr(held_.size()), trigger.sequel});
    }
  }
  return pending;
}

}  // namespace benthic
