// The state manager's way of turning one sequence's state into bytes, and back.

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "memory/state_manager.h"

namespace benthic {
namespace {

template <class Byte>
std::span<Byte> take_front(std::span<Byte>& bytes, size_t count) {
  const std::span<Byte> front = bytes.first(count);
  bytes = bytes.subspan(count);
  return front;
}

// Past the sequence's end, its last page holds whatever was there before, which may be another conversation's keys and
// values. Only the back end knows where those lie, so it is made to store zeros over them, in a copy.
void download_last_page(Backend& backend, const StateLayout& layout, const StatePools& pools,
                        const SequenceState& state, int group, std::span<std::byte> out) {
  const std::vector<LayerPart>& parts = layout.groups[group].parts;
  const std::unique_ptr<Buffer> page = backend.allocate_pool(out.size(), 1, parts);
  const Unit unit = state.pages[group][state.length / kPageTokens];
  backend.copy_bytes(*pools.pages[group], unit * out.size(), *page, 0, out.size());

  const int32_t only_page = 0;
  const std::vector<std::span<const int32_t>> tables(layout.groups.size(), std::span(&only_page, 1));
  const int used = state.length % kPageTokens;
  const Run rest{.start = used, .count = kPageTokens - used, .pages = tables};
  for (KvStore store : layout.kv_stores) {
    if (store.group != group) continue;
    store.pool = page.get();
    const KvShape& shape = store.shape;
    const int width = shape.heads * shape.head_size;
    const size_t history_bytes = sizeof(float) * shape.block_tokens * shape.index_size;
    const std::unique_ptr<Buffer> row = backend.allocate(sizeof(float) * std::max(width, shape.index_size));
    std::unique_ptr<Buffer> history;
    if (history_bytes > 0) {
      const LayerPart whole{.layer = std::ranges::find(parts, store.offset, &LayerPart::offset)->layer};
      history = backend.allocate_pool(history_bytes, 1, {&whole, 1});
    }
    const auto zeros = [&](int columns) { return Rows{row.get(), 0, rest.count, columns, 0}; };

    backend.begin_step(std::span(&rest, 1));
    backend.store_kv(zeros(width), zeros(width), store);
    if (history) {
      const Rows keys = zeros(shape.index_size);
      backend.store_index_keys({.raw_keys = keys,
                                .norm_weight = keys.repeated(1),
                                .epsilon = 1,
                                .angles = keys,
                                .history = {history.get(), history_bytes, 0},
                                .store = store});
    }
    backend.finish();
  }
  backend.download(*page, 0, out);
  backend.finish();
}

}  // namespace

size_t StateManager::exported_bytes(int length) const {
  size_t bytes = layout_.slot_bytes + hidden_size_ * sizeof(float);
  for (const PageGroup& group : layout_.groups) {
    bytes += (pages_for(length) - first_page_read(group, length)) * group.page_bytes;
  }
  return bytes;
}

void StateManager::export_state(const SequenceState& state, std::span<std::byte> out) {
  BENTHIC_CHECK(out.size() == exported_bytes(state.length) && std::ssize(state.hidden) == hidden_size_);
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    for (int page = first_page_read(layout_.groups[group], state.length); page < pages_for(state.length); ++page) {
      const std::span<std::byte> bytes = take_front(out, pools_.unit_bytes(group));
      if (page < state.length / kPageTokens) {
        pools_.download(group, state.pages[group][page], bytes);
      } else {
        download_last_page(backend_, layout_, pools_.buffers(), state, group, bytes);
      }
    }
  }
  if (state.slot != kNoUnit) pools_.download(pools_.slot_pool(), state.slot, take_front(out, layout_.slot_bytes));
  std::memcpy(out.data(), state.hidden.data(), out.size());
}

bool StateManager::import_state(const History& history, std::span<const std::byte> bytes) {
  const int length = history.size();
  BENTHIC_CHECK(length > 0 && bytes.size() == exported_bytes(length));
  if (!make_room(bytes.size() - hidden_size_ * sizeof(float))) return false;

  SequenceState state;
  tree_.attach(state, tree_.match(history), 0);
  state.length = length;
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    std::vector<Unit>& table = state.pages[group];
    table.assign(first_page_read(layout_.groups[group], length), kNoUnit);
    while (std::ssize(table) < pages_for(length)) {
      table.push_back(pools_.take(group, Holder::sequence));
      pools_.upload(group, table.back(), take_front(bytes, pools_.unit_bytes(group)));
    }
  }
  if (layout_.slot_bytes > 0) {
    state.slot = pools_.take(pools_.slot_pool(), Holder::sequence);
    pools_.upload(pools_.slot_pool(), state.slot, take_front(bytes, layout_.slot_bytes));
  }
  state.hidden.resize(hidden_size_);
  std::memcpy(state.hidden.data(), bytes.data(), bytes.size());
  tree_.extend(state, history);
  close(state, history);
  return true;
}

}  // namespace benthic
