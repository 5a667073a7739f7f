#include "memory/state_manager.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "compute/failure.h"

namespace benthic {
namespace {

// The most pages of a group that a sequence holds at once.
int peak_pages(const PageGroup& group, int tokens, int chunk) {
  const int64_t in_reach = group.window == 0 ? tokens : int64_t{group.window} + chunk + kPageTokens;
  return static_cast<int>(divide_up<int64_t>(std::min<int64_t>(tokens, in_reach), kPageTokens));
}

}  // namespace

// Resuming copies a partial page and a slot while the cache still holds the originals.
uint64_t peak_sequence_bytes(const StateLayout& layout, int tokens, int chunk) {
  uint64_t bytes = 2 * layout.slot_bytes;
  for (const PageGroup& group : layout.groups) bytes += (peak_pages(group, tokens, chunk) + 1) * group.page_bytes;
  return bytes;
}

StateManager::StateManager(Backend& backend, StateLayout layout, const MemoryOptions& options)
    : backend_(backend),
      layout_(std::move(layout)),
      hidden_size_(options.hidden_size),
      pools_(backend, layout_, options.budget),
      tree_(pools_, layout_),
      tier_(options.tier),
      cache_budget_(options.cache_budget) {
  if (tier_ != nullptr) writer_.emplace(*tier_, pools_, layout_);
}

Reuse StateManager::look_up(const PrefixMatch& match, const History& history, int first_needed) const {
  const int most = std::min(match.length, first_needed + 1 == history.size() ? history.size() : first_needed);
  int resumable = PrefixTree::checkpoint_before(match, most)->end();
  if (is_rewindable(layout_)) resumable = std::max(resumable, std::min(most, first_needed));
  return {resumable, match.length, match.diverges};
}

Reuse StateManager::find(const History& history, int first_needed) {
  Reuse reuse = look_up(tree_.match(history), history, first_needed);
  if (tier_ != nullptr && reuse.resumable < first_needed) fetch(history, first_needed, reuse);
  return reuse;
}

std::optional<SequenceState> StateManager::open_cached(const History& history, int first_needed) {
  // Room comes first, because making it could evict the checkpoint.
  if (!make_room(layout_.slot_bytes)) return std::nullopt;
  const PrefixMatch match = tree_.match(history);
  const int length = look_up(match, history, first_needed).resumable;
  const PrefixNode* node = PrefixTree::checkpoint_before(match, length);
  const bool from_checkpoint = node->checkpoint && node->end() == length;

  SequenceState state = from_checkpoint ? SequenceState() : open_empty().value();
  tree_.attach(state, match, length);
  if (!from_checkpoint) return state;

  const StateCheckpoint& checkpoint = *node->checkpoint;
  state.hidden = checkpoint.hidden;
  if (checkpoint.slot != kNoUnit) state.slot = pools_.copy(pools_.slot_pool(), checkpoint.slot, Holder::sequence);
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    int page = first_page_read(layout_.groups[group], length);
    for (const Unit unit : checkpoint.window_pages[group]) {
      pools_.retain(group, unit, Holder::sequence);
      state.pages[group][page++] = unit;
    }
  }
  return state;
}

std::optional<SequenceState> StateManager::open_empty() {
  if (!make_room(layout_.slot_bytes)) return std::nullopt;
  SequenceState state;
  state.pages.resize(layout_.groups.size());
  if (layout_.slot_bytes > 0) {
    state.slot = pools_.take(pools_.slot_pool(), Holder::sequence);
    pools_.zero(pools_.slot_pool(), state.slot);
  }
  return state;
}

std::optional<SequenceState> StateManager::open_copy(const SequenceState& original, bool share_pages) {
  const int page_count = pages_for(original.length);
  uint64_t bytes = layout_.slot_bytes;
  for (const PageGroup& group : layout_.groups) {
    if (!share_pages) bytes += (page_count - first_page_read(group, original.length)) * group.page_bytes;
  }
  if (!make_room(bytes)) return std::nullopt;

  SequenceState state;
  state.length = original.length;
  state.hidden = original.hidden;
  if (original.slot != kNoUnit) state.slot = pools_.copy(pools_.slot_pool(), original.slot, Holder::sequence);
  state.pages.assign(layout_.groups.size(), std::vector<Unit>(page_count, kNoUnit));
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    for (int page = first_page_read(layout_.groups[group], state.length); page < page_count; ++page) {
      const Unit unit = original.pages[group][page];
      if (share_pages) pools_.retain(group, unit, Holder::sequence);
      state.pages[group][page] = share_pages ? unit : pools_.copy(group, unit, Holder::sequence);
    }
  }
  return state;
}

// Recurrent state stays zero: the time that it takes does not depend on its values.
std::optional<SequenceState> StateManager::open_random(int length, uint64_t seed) {
  uint64_t bytes = layout_.slot_bytes;
  for (const PageGroup& group : layout_.groups) {
    bytes += (pages_for(length) - first_page_read(group, length)) * group.page_bytes;
  }
  if (!make_room(bytes)) return std::nullopt;

  SequenceState state = open_empty().value();
  state.length = length;
  state.hidden.assign(hidden_size_, 0);
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    std::vector<Unit>& table = state.pages[group];
    table.assign(first_page_read(layout_.groups[group], length), kNoUnit);
    while (std::ssize(table) < pages_for(length)) table.push_back(pools_.take(group, Holder::sequence));
  }
  for (KvStore store : layout_.kv_stores) {
    store.pool = pools_.buffers().pages[store.group];
    const int first = first_page_read(layout_.groups[store.group], length);
    backend_.fill_random(store, std::span(state.pages[store.group]).subspan(first), mix_bits(++seed));
  }
  backend_.finish();
  return state;
}

bool StateManager::must_copy_last_page(const SequenceState& state, int group) const {
  if (state.owns_last_page || state.length % kPageTokens == 0) return false;
  return pools_.holders(group, state.pages[group][state.length / kPageTokens]) > 1;
}

uint64_t StateManager::bytes_to_reach(const SequenceState& state, int end, int chunk) const {
  uint64_t bytes = 0;
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    const PageGroup& shape = layout_.groups[group];
    const int table_size = static_cast<int>(state.pages[group].size());
    const int held = table_size - first_page_read(shape, state.length);
    const int more = std::max(0, std::min(pages_for(end) - table_size, peak_pages(shape, end, chunk) - held));
    bytes += (more + must_copy_last_page(state, group)) * shape.page_bytes;
  }
  return bytes;
}

bool StateManager::reserve(SequenceState& state, int end) {
  // An eviction can leave the sequence alone with its last page, and so save the copy.
  while (!pools_.fits(bytes_to_reach(state, end, end - state.length))) {
    if (!evict()) return false;
  }
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    std::vector<Unit>& table = state.pages[group];
    if (must_copy_last_page(state, group)) {
      Unit& last = table[state.length / kPageTokens];
      pools_.release(group, std::exchange(last, pools_.copy(group, last, Holder::sequence)), Holder::sequence);
    }
    while (std::ssize(table) < pages_for(end)) table.push_back(pools_.take(group, Holder::sequence));
  }
  state.owns_last_page = true;
  return true;
}

void StateManager::advance(SequenceState& state, const History& history, int count) {
  const int before = std::exchange(state.length, state.length + count);
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    const PageGroup& shape = layout_.groups[group];
    for (int page = first_page_read(shape, before); page < first_page_read(shape, state.length); ++page) {
      pools_.release(group, std::exchange(state.pages[group][page], kNoUnit), Holder::sequence);
    }
  }
  if (state.cursor.node == nullptr) return;
  tree_.extend(state, history);
  if (writer_) writer_->offer_whole_pages(state, history);
}

bool StateManager::lacks_checkpoint(const SequenceState& state) const {
  return state.cursor.node != nullptr && !state.hidden.empty() && !tree_.has_checkpoint(state.cursor);
}

// The cache must hold `slot` already.
void StateManager::add_checkpoint(SequenceState& state, Unit slot) {
  StateCheckpoint checkpoint{PageTables(layout_.groups.size()), slot, state.hidden};
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    if (layout_.groups[group].window == 0) continue;
    for (int page = first_page_read(layout_.groups[group], state.length); page < pages_for(state.length); ++page) {
      checkpoint.window_pages[group].push_back(state.pages[group][page]);
      pools_.retain(group, state.pages[group][page], Holder::cache);
    }
  }
  tree_.add_checkpoint(state.cursor, std::move(checkpoint));
}

void StateManager::checkpoint(SequenceState& state, const History& history) {
  if (!lacks_checkpoint(state)) return;
  if (writer_) writer_->offer_checkpoint(state, history);
  if (state.slot == kNoUnit) {
    add_checkpoint(state, kNoUnit);
  } else if (layout_.slot_bytes <= cache_budget_ && make_room(layout_.slot_bytes)) {
    add_checkpoint(state, pools_.copy(pools_.slot_pool(), state.slot, Holder::cache));
  }
}

// The page tables are lent, not copied, so that a trial costs the same at any depth.
std::optional<SequenceState> StateManager::open_trial(SequenceState& state, int end) {
  if (!reserve(state, end) || !make_room(layout_.slot_bytes)) return std::nullopt;
  SequenceState trial;
  trial.length = state.length;
  trial.hidden = state.hidden;
  trial.pages = std::exchange(state.pages, {});
  if (state.slot != kNoUnit) trial.slot = pools_.copy(pools_.slot_pool(), state.slot, Holder::sequence);
  return trial;
}

void StateManager::drop_trial(SequenceState& trial, SequenceState& state) {
  state.pages = std::exchange(trial.pages, {});
  drop(trial);
}

void StateManager::offer_ending(SequenceState& state, const History& history) {
  if (!writer_ || state.cursor.node == nullptr) return;
  writer_->offer_whole_pages(state, history);
  writer_->offer_partial_page(state, history);
  if (!state.hidden.empty()) writer_->offer_checkpoint(state, history);
}

void StateManager::close(SequenceState& state, const History& history) {
  offer_ending(state, history);
  if (lacks_checkpoint(state)) {
    pools_.retain(pools_.slot_pool(), state.slot, Holder::cache);
    add_checkpoint(state, state.slot);
  }
  drop(state);
}

void StateManager::detach(SequenceState& state, const History& history) {
  offer_ending(state, history);
  checkpoint(state, history);
  tree_.detach(state);
}

void StateManager::drop(SequenceState& state) {
  tree_.detach(state);
  for (int group = 0; group < std::ssize(state.pages); ++group) {
    for (const Unit page : state.pages[group]) pools_.release(group, page, Holder::sequence);
  }
  pools_.release(pools_.slot_pool(), state.slot, Holder::sequence);
  state = {};
}

bool StateManager::evict() {
  const bool evicted = tree_.evict();
  evictions_ += evicted;
  return evicted;
}

bool StateManager::make_room(uint64_t bytes) {
  if (pools_.active_bytes() + bytes > pools_.budget()) return false;
  while (!pools_.fits(bytes)) {
    if (!evict()) return false;
  }
  return true;
}

void StateManager::trim() {
  while (pools_.cached_bytes() > cache_budget_ && evict()) {
  }
}

void StateManager::clear() {
  while (evict()) {
  }
}

void StateManager::reset() {
  finish_quietly(backend_);
  tree_.clear();
  pools_.reset();
  try {
    backend_.finish();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::out_of_memory) throw;
  }
}

bool StateManager::set_budgets(uint64_t budget, uint64_t cache_budget) {
  if (pools_.active_bytes() > budget) return false;
  while (pools_.used_bytes() > budget) {
    if (!evict()) return false;
  }
  cache_budget_ = cache_budget;
  trim();
  pools_.set_budget(budget);
  return true;
}

}  // namespace benthic
