#include "engine/saved_states.h"

#include <utility>

#include "base/log.h"

namespace benthic {

SavedState SavedStates::add(SequenceState state, History history) {
  history.erase(state.length, history.size() - state.length);
  const SavedState id{++last_id_};
  entries_[id] = {std::move(state), std::move(history)};
  return id;
}

SavedState SavedStates::add_or_throw(std::optional<SequenceState> state, const History& history) {
  if (!state) {
    throw OverBudget(fmt::format("a state of {} tokens does not fit in what is left of {}; use a smaller depth",
                                 history.size(), format_bytes(memory_.pools().budget())));
  }
  return add(std::move(*state), history);
}

SavedState SavedStates::synthesize(std::span<const Token> tokens) {
  const History history{{tokens.begin(), tokens.end()}};
  return add_or_throw(memory_.open_random(history.size(), mix_bits(last_id_)), history);
}

SavedState SavedStates::duplicate(SavedState id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return SavedState::none;
  return add_or_throw(memory_.open_copy(found->second.state, false), found->second.history);
}

const SequenceState* SavedStates::find(SavedState id, const History& history, int first_needed) const {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return nullptr;
  const SequenceState& state = found->second.state;
  if (history.common_prefix(found->second.history) < state.length) return nullptr;
  const bool hidden_row_serves = first_needed + 1 == history.size() && !state.hidden.empty();
  return state.length <= first_needed || hidden_row_serves ? &state : nullptr;
}

bool SavedStates::export_to(SavedState id, std::span<std::byte> out) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return false;
  memory_.export_state(found->second.state, out);
  return true;
}

void SavedStates::release(SavedState id) {
  if (auto entry = entries_.extract(id)) memory_.drop(entry.mapped().state);
}

bool SavedStates::release_oldest() {
  if (entries_.empty()) return false;
  release(entries_.begin()->first);
  return true;
}

}  // namespace benthic
