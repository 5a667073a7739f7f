#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/numbers.h"
#include "text/grammar/interner.h"
#include "text/grammar/network.h"

namespace benthic::grammar {

// One way to read the text so far.
struct Item {
  Address address = 0;
  uint32_t rule = 0;   // that was called
  uint32_t frame = 0;  // holds its callers
  uint32_t count = 0;
  uint64_t seen = 0;

  uint64_t hash() const {
    return mix_bits((address | uint64_t{rule} << 32) * 0x9e3779b97f4a7c15ULL + (frame | uint64_t{count} << 32) +
                    seen * 0xd6e8feb86659fd93ULL);
  }
  auto operator<=>(const Item&) const = default;
};

// Earley's algorithm, run as a lazily built finite automaton. An item names its callers by content, not by their
// position in the text, so equal sets of items are one state wherever they arise, and a step that was taken before is a
// look-up in a table.
class Recognizer {
 public:
  using State = uint32_t;
  static constexpr State dead = 0;
  // A count that passes every guard, and stays as it is.
  static constexpr uint32_t far_from_bounds = UINT32_MAX;

  explicit Recognizer(const Network& network);

  State start();
  State after(State state, uint8_t byte) {
    const State known = (*transitions_[state])[byte];
    return known != unknown ? known : compute_after(state, byte);
  }
  State after(State state, std::string_view bytes) {
    for (size_t at = 0; at < bytes.size() && state != dead; ++at) state = after(state, static_cast<uint8_t>(bytes[at]));
    return state;
  }
  // Follows only the instructions that wait for a token.
  State after_token(State state, Token token, bool is_text);
  State either(State first, State second);
  // A state that allows the same next `horizon` bytes, and is the same for all the counts in the middle of a long run.
  State loosened(State state, size_t horizon);

  // Those that wait for input, after one at Network::finish if the text is complete. Valid until the next step.
  std::span<const Item> items(State state) const { return states_[state]; }
  bool is_complete(State state) const { return state != dead && items(state)[0].address == Network::finish; }

  // Steps throw once they have done too much work since the last call of this.
  void renew_budget() { steps_ = 0; }
  bool is_crowded() const;
  // Forgets all other states, and gives these their new numbers.
  void keep_only(const std::vector<State*>& states);

 private:
  static constexpr State unknown = UINT32_MAX;
  // Frames that are not stored: that of the calls at this very position (in a stored frame, that frame itself), and
  // that of the root.
  static constexpr uint32_t this_frame = UINT32_MAX;
  static constexpr uint32_t root_frame = UINT32_MAX - 1;

  struct Caller {
    uint32_t callee = 0;
    Item resume;

    uint64_t hash() const { return resume.hash() + callee; }
    auto operator<=>(const Caller&) const = default;
  };

  struct Visit {
    Item item;
    uint64_t round = 0;
  };

  State compute_after(State state, uint8_t byte);
  void go_on(Item item, Address address);
  State close();
  void execute(Item item);
  void finish(const Item& item);
  bool is_first_visit(const Item& item);
  State intern_found();

  const Network& network_;
  Interner<Item> states_;
  Interner<Caller> frames_;  // each refers only to earlier ones
  std::vector<std::unique_ptr<std::array<State, 256>>> transitions_;
  size_t kept_values_ = 0;
  size_t steps_ = 0;

  // The work of one step.
  std::vector<Item> pending_;
  std::vector<Item> found_;
  std::vector<Caller> callers_;
  std::vector<Visit> visits_;  // a hash set of the entries of this round
  size_t visit_count_ = 0;
  uint64_t round_ = 0;
};

}  // namespace benthic::grammar
