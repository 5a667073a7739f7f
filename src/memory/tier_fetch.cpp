// The state manager's way of moving a history from the tier into the prefix tree.

#include <algorithm>

#include "memory/state_manager.h"

namespace benthic {
namespace {

// An entry that fails to read is not listed again, so each attempt settles for less than the one before.
constexpr int kAttempts = 4;

}  // namespace

void StateManager::fetch(const History& history, int first_needed, Reuse& reuse) {
  TierReader reader(*tier_, pools_, layout_, history, hidden_size_);
  const int most = first_needed + 1 == history.size() ? history.size() : first_needed;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const PrefixMatch in_ram = tree_.match(history);
    const TierReader::Match stored = reader.match_pages(in_ram.length / kPageTokens);
    const int reach = std::min(std::max(in_ram.length, stored.length), most);
    const int plain_end = is_rewindable(layout_) ? std::min(reach, first_needed) : 0;
    const int checkpoint = reader.find_checkpoint(std::max(plain_end, reuse.resumable), reach);
    const int end = std::max(plain_end, checkpoint);

    bool loaded = true;
    if (end > reuse.resumable) {
      SequenceState state;
      tree_.attach(state, in_ram, end <= in_ram.length ? end : in_ram.length / kPageTokens * kPageTokens);
      loaded = load_pages(reader, state, history, end) && (checkpoint == 0 || load_checkpoint(reader, state));
      drop(state);
    }
    reuse = look_up(tree_.match(history), history, first_needed);
    if (stored.diverges && stored.length >= reuse.matched) reuse = {reuse.resumable, stored.length, true};
    if (loaded) return;
  }
}

bool StateManager::load_page(TierReader& reader, SequenceState& state, int group, int page, int end) {
  if (!make_room(pools_.unit_bytes(group))) return false;
  state.pages[group][page] = pools_.take(group, Holder::sequence);
  return reader.read_page(group, page, end, state.pages[group][page]);
}

// Each page joins the tree at once, so a failure loses only what comes after it.
bool StateManager::load_pages(TierReader& reader, SequenceState& state, const History& history, int end) {
  for (std::vector<Unit>& table : state.pages) table.resize(pages_for(end), kNoUnit);
  while (state.length < end) {
    for (int group = 0; group < std::ssize(layout_.groups); ++group) {
      if (layout_.groups[group].window > 0) continue;
      if (!load_page(reader, state, group, state.length / kPageTokens, end)) return false;
    }
    state.length = std::min(end, state.length + kPageTokens);
    tree_.extend(state, history);
  }
  return true;
}

bool StateManager::load_checkpoint(TierReader& reader, SequenceState& state) {
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    if (layout_.groups[group].window == 0) continue;
    for (int page = first_page_read(layout_.groups[group], state.length); page < pages_for(state.length); ++page) {
      if (!load_page(reader, state, group, page, state.length)) return false;
    }
  }
  if (!make_room(layout_.slot_bytes)) return false;
  if (layout_.slot_bytes > 0) state.slot = pools_.take(pools_.slot_pool(), Holder::sequence);
  if (!reader.read_checkpoint(state)) return false;
  pools_.retain(pools_.slot_pool(), state.slot, Holder::cache);
  add_checkpoint(state, state.slot);
  return true;
}

}  // namespace benthic
