#pragma once

#include <algorithm>
#include <vector>

#include "base/hash.h"
#include "base/numbers.h"
#include "memory/layout.h"
#include "memory/pools.h"

namespace benthic {

struct PrefixNode;

constexpr int pages_for(int tokens) { return divide_up(tokens, kPageTokens); }

// The first page that the token at this index reads.
constexpr int first_page_read(const PageGroup& group, int index) {
  return group.window == 0 ? 0 : std::max(0, index - group.window + 1) / kPageTokens;
}

// Whether a sequence can go on from any of its earlier tokens, and not only from a checkpoint.
inline bool is_rewindable(const StateLayout& layout) {
  return layout.slot_bytes == 0 &&
         std::ranges::all_of(layout.groups, [](const PageGroup& group) { return group.window == 0; });
}

// For each group, the page that holds each run of kPageTokens tokens, or kNoUnit once it is behind the window.
using PageTables = std::vector<std::vector<Unit>>;

// A place in the prefix tree. It keeps its node from being evicted.
struct Cursor {
  PrefixNode* node = nullptr;
  int position = 0;
};

// What the model needs to go on after `length` tokens. A StateManager opens it and must close it.
struct SequenceState {
  int length = 0;
  PageTables pages;
  Unit slot = kNoUnit;
  std::vector<float> hidden;  // the last token's final hidden row; empty if unknown

  // Whoever took a page may append to it while others hold its earlier tokens. Anyone else copies it first.
  bool owns_last_page = false;
  Cursor cursor;            // has no node if the sequence stays out of the cache
  std::vector<Hash> chain;  // TierKey::before for each page, as far as it has been needed
  int offered_pages = 0;    // whole pages that the tier has been offered
};

}  // namespace benthic
