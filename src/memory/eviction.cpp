// The prefix tree's choice of what to forget.

#include <algorithm>

#include "memory/prefix_tree.h"

namespace benthic {
namespace {

// About the depth at which attention makes a token cost twice what the first one does.
constexpr double kDoublingDepth = 4096;
// How likely a history is to be edited in the middle, against being continued from its end or from a branch.
constexpr double kEditChance = 1.0 / 16;
// A large tree's ranking serves several evictions, so that their cost does not grow with it. Meanwhile it lacks only
// the newest branches, and overrates the others by the little that they have aged.
constexpr size_t kWeighingsPerEviction = 32;

double recompute_cost(int first, int end) { return (end - first) * (1 + (first + end) / (2 * kDoublingDepth)); }

bool is_removable(const PrefixNode& node) {
  return node.parent != nullptr && node.children.empty() && node.cursors == 0;
}

int previous_checkpoint(const PrefixNode& node) {
  const PrefixNode* above = node.parent;
  while (above->parent != nullptr && !above->checkpoint) above = above->parent;
  return above->end();
}

// Each unit is shared evenly among its holders.
double checkpoint_bytes(const StateCheckpoint& checkpoint, const Pools& pools) {
  double bytes = static_cast<double>(pools.unit_bytes(pools.slot_pool()));
  for (int group = 0; group < std::ssize(checkpoint.window_pages); ++group) {
    for (const Unit page : checkpoint.window_pages[group]) {
      bytes += static_cast<double>(pools.unit_bytes(group)) / pools.holders(group, page);
    }
  }
  return bytes;
}

}  // namespace

// The work that keeping a leaf or a checkpoint is expected to save, for each byte that dropping it would free.
double PrefixTree::worth(const PrefixNode& node) const {
  if (!rewindable_ && !node.checkpoint) return 0;
  const int first = rewindable_ ? node.start / kPageTokens * kPageTokens : previous_checkpoint(node);
  double bytes = node.checkpoint ? checkpoint_bytes(*node.checkpoint, pools_) : 0;
  double chance = 1.0 / static_cast<double>(1 + clock_ - node.last_used);
  if (is_removable(node)) {
    const int pages = pages_for(node.end()) - pages_for(first);
    for (const PageGroup& group : layout_.groups) {
      if (group.window == 0) bytes += static_cast<double>(group.page_bytes) * pages;
    }
  } else if (node.children.size() == 1) {
    chance *= kEditChance;
  }
  return chance * recompute_cost(first, node.end()) / std::max(bytes, 1.0);
}

// Null if the node is gone, or has nothing that may go now.
PrefixNode* PrefixTree::evictable(uint64_t id) const {
  if (const auto node = costly_checkpoints_.find(id); node != costly_checkpoints_.end()) return node->second;
  const auto leaf = leaves_.find(id);
  return leaf != leaves_.end() && is_removable(*leaf->second) ? leaf->second : nullptr;
}

void PrefixTree::rank_all() {
  ranking_.clear();
  for (const auto& [id, leaf] : leaves_) {
    if (is_removable(*leaf)) ranking_.emplace(worth(*leaf), id);
  }
  for (const auto& [id, node] : costly_checkpoints_) {
    if (!is_removable(*node)) ranking_.emplace(worth(*node), id);
  }
  evictions_until_ranking_ = ranking_.size() / kWeighingsPerEviction;
}

PrefixNode* PrefixTree::take_least_worth() {
  while (!ranking_.empty()) {
    const auto [ranked, id] = ranking_.extract(ranking_.begin()).value();
    PrefixNode* node = evictable(id);
    if (node == nullptr) continue;
    // It may have been used since, or its neighbour may have gone.
    const double now = worth(*node);
    if (now <= ranked) return node;
    ranking_.emplace(now, id);
  }
  return nullptr;
}

bool PrefixTree::evict() {
  PrefixNode* victim = nullptr;
  if (evictions_until_ranking_ > 0) {
    --evictions_until_ranking_;
    victim = take_least_worth();
  }
  if (victim == nullptr) {
    rank_all();
    victim = take_least_worth();
  }
  if (victim == nullptr) return false;

  if (!is_removable(*victim)) {
    drop_checkpoint(*victim);
    return true;
  }
  // Where state cannot be rewound, pages after the last checkpoint serve nobody.
  do {
    victim = remove_leaf(victim);
  } while (!rewindable_ && is_removable(*victim) && !victim->checkpoint);
  if (is_removable(*victim)) ranking_.emplace(worth(*victim), victim->id);
  return true;
}

}  // namespace benthic
