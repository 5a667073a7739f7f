#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "text/grammar/expressions.h"
#include "text/grammar/network.h"

namespace benthic::grammar {

// Writes a Network from back to front: each method takes the address that follows, and returns where its own
// instructions start.
class Assembler {
 public:
  explicit Assembler(Network& network) : network_(network) {}

  Address here() const { return static_cast<Address>(network_.instructions.size()); }
  Address add(Instruction instruction);
  Address fork(const std::vector<Address>& targets);
  // A fork whose targets come later, for a loop.
  Address reserve_fork() { return add({Operation::fork}); }
  void fill_fork(Address fork, const std::vector<Address>& targets);

  Address guard(uint32_t min, uint32_t max, Address next);
  // Passes if one more leaves the count at most `max`.
  Address guard_room(uint32_t max, Address next);
  // Counts as far as tells the bounds apart.
  Address increment(uint32_t min, uint32_t max, Address next);
  Address test_members(Operation test, uint64_t members, Address next);

  Address literal(std::string_view bytes, Address next);
  // One of the characters; if they are quoted, in any way that it can be written inside a JSON string.
  Address character(const CharacterSet& characters, Spelling spelling, Address next);
  Address text(const Text& text, Address next);

  // Adds the promise to `targets`, if it covers enough tokens to be of use.
  void promise(Run run, std::vector<Address>& targets);

 private:
  struct Digit;
  using Edges = std::vector<ByteEdge>;

  // The characters that a JSON string may hold as they are.
  static const CharacterSet& unescaped();

  Address bytes(const Edges& edges);
  Address spell(const CharacterSet& characters, Spelling spelling, Address next);
  const Edges& multibyte_edges(const CharacterSet& characters, Address next);
  Address escape(const CharacterSet& characters, Address next);
  void add_digit(const CharacterSet& characters, char32_t base, std::span<const Digit> digits, Address next,
                 Edges& edges);

  Network& network_;
  std::map<std::tuple<CharacterSet, Spelling>, uint32_t> character_rules_;
  std::map<std::tuple<Address, CharacterSet>, Edges> multibyte_edges_;
  std::map<std::tuple<Address, CharacterSet>, Address> escapes_;
  std::map<std::tuple<Address, const Digit*>, Address> any_digits_;
};

}  // namespace benthic::grammar
