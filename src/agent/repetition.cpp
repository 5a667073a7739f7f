#include "agent/repetition.h"

#include <algorithm>

#include "chat/variables.h"
#include "text/jinja/print.h"

namespace benthic {

std::string call_key(const ToolCall& call) {
  return call.name + " " + jinja::to_json(arguments_of(call), {.sort_keys = true}).bytes();
}

bool CycleDetector::push(Token token) {
  bool cycles = false;
  for (int period = 1; period <= std::min(count_, kLongestPeriod); ++period) {
    int& matches = matches_[period - 1];
    matches = recent_[(count_ - period) % kLongestPeriod] == token ? matches + 1 : 0;
    cycles = cycles || matches >= kRepeatedTokens;
  }
  recent_[count_++ % kLongestPeriod] = token;
  return cycles;
}

}  // namespace benthic
