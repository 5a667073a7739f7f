#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/numbers.h"
#include "text/grammar/automaton.h"
#include "text/grammar/character_set.h"

namespace benthic::grammar {

// The index of an instruction.
using Address = uint32_t;

// Each call of a rule has two registers that start at zero: a count, and a set of up to 64 members that it has seen.
enum class Operation : uint8_t {
  // These wait for input.
  bytes,        // follows any of the `second` edges from `first` on
  token,        // the token `first`
  other_token,  // any token that is text, but for `first`
  run,          // never moves on: it only promises the Run `first`
  // These do not.
  finish,        // returns from the rule
  fork,          // goes on at each of the `second` targets from `first` on
  call,          // the rule `first`, for a text that is not empty
  call_or_skip,  // the same, for a rule that also matches the empty text
  enter,         // the rule `first` in place of this one, so that right recursion takes no stack
  guard,         // passes if the count is from `first` to `second`
  increment,     // adds one to the count, up to `first`
  claim,         // passes if members() has not been seen, and sees it
  has_all,       // passes if all of members() have been seen
  lacks_some,    // passes if not
};

struct Instruction {
  Operation operation = Operation::finish;
  uint32_t first = 0;
  uint32_t second = 0;
  Address next = 0;

  uint64_t members() const { return first | uint64_t{second} << 32; }
};

struct ByteEdge {
  uint8_t first = 0;
  uint8_t last = 0;
  Address next = 0;
};

// A promise that any text of these characters may come next, as long as it does not take the count past `max`. It lets
// a mask take most of the vocabulary without looking at it.
struct Run {
  CharacterSet characters;
  uint32_t max = unbounded;
  // From `min` to `max`, the count passes every guard of its rule, whose instructions lie from `begin` up to `end`.
  uint32_t min = 0;
  Address begin = 0;
  Address end = 0;
  // If set, these two instructions allow no longer text of the characters than the promise does.
  std::optional<std::array<Address, 2>> exact_for;
};

// A grammar as a recursive transition network over bytes. Every instruction that can be reached leads to the end.
struct Network {
  static constexpr Address finish = 0;

  std::vector<Instruction> instructions{Instruction()};
  std::vector<ByteEdge> edges;
  std::vector<Address> targets;
  std::vector<Run> runs;
  std::vector<Address> rules;  // where each starts; the first is the root
  Token highest_token = -1;
  std::vector<std::string> relaxed;

  std::span<const ByteEdge> edges_of(const Instruction& bytes) const {
    return {edges.data() + bytes.first, bytes.second};
  }
  std::span<const Address> targets_of(const Instruction& fork) const {
    return {targets.data() + fork.first, fork.second};
  }
};

}  // namespace benthic::grammar
