#pragma once

#include <cstdint>
#include <optional>

#include "memory/history.h"
#include "memory/pools.h"
#include "memory/prefix_tree.h"
#include "memory/sequence_state.h"
#include "memory/tier_link.h"

namespace benthic {

struct MemoryOptions {
  uint64_t budget = 0;
  uint64_t cache_budget = 0;  // for what no sequence holds
  int hidden_size = 0;
  Tier* tier = nullptr;
};

// What the cache has of a history.
struct Reuse {
  int resumable = 0;  // tokens that need not be computed
  int matched = 0;    // tokens in common with the closest cached history
  bool diverges = false;
};

// The most memory that one sequence of this length takes, when it is computed `chunk` tokens at a time.
uint64_t peak_sequence_bytes(const StateLayout& layout, int tokens, int chunk);

// Owns all the pages and recurrent state of one model. Whatever needs memory evicts from the cache to find it, and
// returns false or nothing, with the sequence unchanged, if that is not enough. One thread at a time.
class StateManager {
 public:
  StateManager(Backend& backend, StateLayout layout, const MemoryOptions& options);

  const StateLayout& layout() const { return layout_; }
  const Pools& pools() const { return pools_; }
  uint64_t cache_budget() const { return cache_budget_; }
  int64_t evictions() const { return evictions_; }

  // Brings in what the tier can add, and says how far the history can be resumed. Tokens from `first_needed` on must
  // go through the model, except that a checkpoint's hidden row stands in for the history's last token.
  Reuse find(const History& history, int first_needed);

  // Four ways to start. Only the first adds what the sequence computes to the cache.
  std::optional<SequenceState> open_cached(const History& history, int first_needed);
  std::optional<SequenceState> open_empty();
  std::optional<SequenceState> open_copy(const SequenceState& original, bool share_pages);
  std::optional<SequenceState> open_random(int length, uint64_t seed);

  // What the sequence has yet to take on its way to `end` tokens.
  uint64_t bytes_to_reach(const SequenceState& state, int end, int chunk) const;
  // Makes the tokens from state.length to `end` writable.
  bool reserve(SequenceState& state, int end);
  // Records that `count` more tokens are final. The caller sets the hidden row.
  void advance(SequenceState& state, const History& history, int count);
  // Lets later sequences resume here, if there is room.
  void checkpoint(SequenceState& state, const History& history);

  // A state that may run ahead to `end` by raising its length alone, and is then dropped. It writes in the pages of
  // `state`, past that one's length, so only one of them may run at a time.
  std::optional<SequenceState> open_trial(SequenceState& state, int end);
  void drop_trial(SequenceState& trial, SequenceState& state);

  // Ends a sequence and leaves its work in the cache. It needs no memory.
  void close(SequenceState& state, const History& history);
  // Leaves its work in the cache too, but the state stays open, outside the cache, until it is dropped.
  void detach(SequenceState& state, const History& history);
  void drop(SequenceState& state);

  // A state as plain bytes: each group's pages that are still read, then the slot, then the hidden row as F32.
  // In state_bytes.cpp.
  size_t exported_bytes(int length) const;
  void export_state(const SequenceState& state, std::span<std::byte> out);
  // Leaves the state in the cache.
  bool import_state(const History& history, std::span<const std::byte> bytes);

  // Evicts until the cache is within its budget.
  void trim();
  void clear();
  // For when the back end has thrown, after which no page or slot can be trusted. Every open state is void, and must be
  // forgotten instead of being closed or dropped. Throws only if the device is lost, and has still done its work then.
  void reset();
  // False, with the budgets unchanged, if sequences hold more than `budget`.
  bool set_budgets(uint64_t budget, uint64_t cache_budget);

 private:
  bool evict();
  bool make_room(uint64_t bytes);
  Reuse look_up(const PrefixMatch& match, const History& history, int first_needed) const;
  bool must_copy_last_page(const SequenceState& state, int group) const;
  void offer_ending(SequenceState& state, const History& history);
  void add_checkpoint(SequenceState& state, Unit slot);
  bool lacks_checkpoint(const SequenceState& state) const;

  // In tier_fetch.cpp.
  void fetch(const History& history, int first_needed, Reuse& reuse);
  bool load_pages(TierReader& reader, SequenceState& state, const History& history, int end);
  bool load_checkpoint(TierReader& reader, SequenceState& state);
  bool load_page(TierReader& reader, SequenceState& state, int group, int page, int end);

  Backend& backend_;
  const StateLayout layout_;
  const int hidden_size_;
  Pools pools_;
  PrefixTree tree_;
  Tier* tier_;
  std::optional<TierWriter> writer_;
  uint64_t cache_budget_;
  int64_t evictions_ = 0;
};

}  // namespace benthic
