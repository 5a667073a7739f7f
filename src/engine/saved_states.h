#pragma once

#include <map>
#include <optional>

#include "base/error.h"
#include "engine/request.h"
#include "memory/state_manager.h"

namespace benthic {

// The engine's own budget is too small for something. Unlike a back end's lack of memory, that has harmed no state.
class OverBudget : public Error {
 public:
  explicit OverBudget(const std::string& message) : Error(ErrorKind::out_of_memory, message) {}
};

// States that callers have asked the engine to hold, apart from the cache.
class SavedStates {
 public:
  explicit SavedStates(StateManager& memory) : memory_(memory) {}

  // Takes over a state that is outside the cache.
  SavedState add(SequenceState state, History history);
  SavedState synthesize(std::span<const Token> tokens);
  SavedState duplicate(SavedState id);
  // The state, if it is still held and can lead to the logits from `first_needed` on.
  const SequenceState* find(SavedState id, const History& history, int first_needed) const;
  // False if the state is no longer held.
  bool export_to(SavedState id, std::span<std::byte> out);
  void release(SavedState id);
  // False if there is none.
  bool release_oldest();
  // After StateManager::reset().
  void forget() { entries_.clear(); }

 private:
  struct Entry {
    SequenceState state;
    History history;
  };

  SavedState add_or_throw(std::optional<SequenceState> state, const History& history);

  StateManager& memory_;
  std::map<SavedState, Entry> entries_;
  uint64_t last_id_ = 0;
};

}  // namespace benthic
