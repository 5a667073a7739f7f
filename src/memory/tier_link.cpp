#include "memory/tier_link.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

namespace benthic {
namespace {

// Extends `chain` as far as the page.
Hash hash_before(std::vector<Hash>& chain, const History& history, int page) {
  if (chain.empty()) chain.emplace_back();
  while (std::ssize(chain) <= page) {
    const int end = static_cast<int>(chain.size()) * kPageTokens;
    chain.push_back(chain_hash(chain.back(), history.elements(end - kPageTokens, end)));
  }
  return chain[page];
}

// The key of whatever ends after `end` tokens.
TierKey key_of(std::vector<Hash>& chain, const History& history, int part, int end) {
  const int page = (end - 1) / kPageTokens;
  return {part, hash_before(chain, history, page), history.elements(page * kPageTokens, end)};
}

int page_end(int page, int length) { return std::min((page + 1) * kPageTokens, length); }

}  // namespace

Hash chain_hash(const Hash& before, std::span<const Element> elements) {
  Hasher hasher;
  hasher.add(before);
  for (const Element& element : elements) hasher.add(element.token).add(element.content);
  return hasher.finish();
}

void TierWriter::offer_page(SequenceState& state, const History& history, int group, int page) {
  TierKey key = key_of(state.chain, history, group, page_end(page, state.length));
  if (!tier_.wants(key, pools_.unit_bytes(group))) return;
  std::vector<std::byte> bytes(pools_.unit_bytes(group));
  pools_.download(group, state.pages[group][page], bytes);
  tier_.write(std::move(key), std::move(bytes));
}

void TierWriter::offer_whole_pages(SequenceState& state, const History& history) {
  for (; state.offered_pages < state.length / kPageTokens; ++state.offered_pages) {
    for (int group = 0; group < std::ssize(layout_.groups); ++group) {
      if (layout_.groups[group].window == 0) offer_page(state, history, group, state.offered_pages);
    }
  }
}

void TierWriter::offer_partial_page(SequenceState& state, const History& history) {
  if (state.length % kPageTokens == 0) return;
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    if (layout_.groups[group].window == 0) offer_page(state, history, group, state.length / kPageTokens);
  }
}

void TierWriter::offer_checkpoint(SequenceState& state, const History& history) {
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    if (layout_.groups[group].window == 0) continue;
    for (int page = first_page_read(layout_.groups[group], state.length); page < pages_for(state.length); ++page) {
      offer_page(state, history, group, page);
    }
  }
  TierKey key = key_of(state.chain, history, kCheckpointPart, state.length);
  const std::span<const std::byte> hidden = std::as_bytes(std::span(state.hidden));
  if (!tier_.wants(key, layout_.slot_bytes + hidden.size())) return;
  std::vector<std::byte> bytes(layout_.slot_bytes + hidden.size());
  if (state.slot != kNoUnit) pools_.download(pools_.slot_pool(), state.slot, bytes);
  std::ranges::copy(hidden, bytes.data() + layout_.slot_bytes);
  tier_.write(std::move(key), std::move(bytes));
}

TierReader::StoredPage TierReader::closest_page(int group, int page) {
  const int start = page * kPageTokens;
  const int end = page_end(page, history_.size());
  TierKey exact = key_of(chain_, history_, group, end);
  if (tier_.contains(exact)) return {std::move(exact), end};

  StoredPage closest{{}, start};
  for (TierKey& key : tier_.list(exact)) {
    const int match_end = std::min(end, start + history_.match(start, key.elements));
    if (match_end > closest.match_end || closest.key.elements.empty()) closest = {std::move(key), match_end};
  }
  return closest;
}

TierReader::Match TierReader::match_pages(int first_page) {
  Match match{history_.size(), false};
  for (int page = first_page; page * kPageTokens < match.length; ++page) {
    for (int group = 0; group < std::ssize(layout_.groups); ++group) {
      if (layout_.groups[group].window > 0) continue;
      const StoredPage stored = closest_page(group, page);
      if (stored.match_end >= page_end(page, match.length)) continue;
      match = {stored.match_end, page * kPageTokens + std::ssize(stored.key.elements) > stored.match_end};
    }
  }
  return match;
}

bool TierReader::has_window_pages(int position) {
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    if (layout_.groups[group].window == 0) continue;
    for (int page = first_page_read(layout_.groups[group], position); page < pages_for(position); ++page) {
      if (closest_page(group, page).match_end < page_end(page, position)) return false;
    }
  }
  return true;
}

int TierReader::find_checkpoint(int after, int most) {
  for (int page = pages_for(most) - 1; page >= after / kPageTokens; --page) {
    const int start = page * kPageTokens;
    std::vector<int> positions;
    for (const TierKey& key : tier_.list(key_of(chain_, history_, kCheckpointPart, page_end(page, most)))) {
      const int position = start + static_cast<int>(key.elements.size());
      const bool in_range = std::max(after, start) < position && position <= page_end(page, most);
      if (in_range && start + history_.match(start, key.elements) == position) positions.push_back(position);
    }
    std::ranges::sort(positions, std::greater());
    for (const int position : positions) {
      if (has_window_pages(position)) return position;
    }
  }
  return 0;
}

bool TierReader::read_page(int group, int page, int end, Unit into) {
  const StoredPage stored = closest_page(group, page);
  bytes_.resize(pools_.unit_bytes(group));
  if (stored.match_end < page_end(page, end) || !tier_.read(stored.key, bytes_)) return false;
  pools_.upload(group, into, bytes_);
  return true;
}

bool TierReader::read_checkpoint(SequenceState& state) {
  const size_t hidden_bytes = hidden_size_ * sizeof(float);
  bytes_.resize(layout_.slot_bytes + hidden_bytes);
  if (!tier_.read(key_of(chain_, history_, kCheckpointPart, state.length), bytes_)) return false;
  if (state.slot != kNoUnit) pools_.upload(pools_.slot_pool(), state.slot, bytes_);
  state.hidden.resize(hidden_size_);
  std::memcpy(state.hidden.data(), bytes_.data() + layout_.slot_bytes, hidden_bytes);
  return true;
}

}  // namespace benthic
