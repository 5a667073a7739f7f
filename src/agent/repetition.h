#pragma once

#include <array>
#include <string>

#include "base/numbers.h"
#include "chat/message.h"

// The ways in which small models repeat themselves.
namespace benthic {

// The same for two calls that differ only in their ids, their spacing and the order of their keys.
std::string call_key(const ToolCall& call);

// Notices a reply that has fallen into a cycle.
class CycleDetector {
 public:
  static constexpr int kLongestPeriod = 128;
  static constexpr int kRepeatedTokens = 512;

  // True once each of the last kRepeatedTokens tokens equals the one a fixed period before it.
  bool push(Token token);

 private:
  std::array<Token, kLongestPeriod> recent_{};  // a ring
  std::array<int, kLongestPeriod> matches_{};   // in a row, for each period from 1
  int count_ = 0;
};

}  // namespace benthic
