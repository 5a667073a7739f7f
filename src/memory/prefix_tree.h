#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "memory/history.h"
#include "memory/sequence_state.h"

namespace benthic {

// What cannot be rewound, as it stood after one token.
struct StateCheckpoint {
  PageTables window_pages;  // for each group, from first_page_read on; empty for groups that keep everything
  Unit slot = kNoUnit;
  std::vector<float> hidden;
};

// Tokens within one page. A node ends at the end of the page, at a branch or at a checkpoint.
struct PrefixNode {
  uint64_t id = 0;
  PrefixNode* parent = nullptr;
  int start = 0;
  std::vector<Element> elements;
  std::map<Element, std::unique_ptr<PrefixNode>> children;  // by their first element
  // One for each group, kNoUnit for windows. Empty if the page goes on in the children, whose pages serve this node
  // too.
  std::vector<Unit> pages;
  std::optional<StateCheckpoint> checkpoint;  // at end()
  int cursors = 0;
  uint64_t last_used = 0;

  int end() const { return start + static_cast<int>(elements.size()); }
  bool ends_page() const { return end() % kPageTokens == 0; }
};

struct PrefixMatch {
  PrefixNode* node = nullptr;  // holds the last matching token; the root if there is none
  int length = 0;
  bool diverges = false;  // both the history and the tree go on, differently
};

// Every cached history, sharing what they have in common.
class PrefixTree {
 public:
  PrefixTree(Pools& pools, const StateLayout& layout);
  ~PrefixTree() { clear(); }

  PrefixMatch match(const History& history);
  // The deepest node with a checkpoint at or before `position`, which is within the match. The root if there is none.
  static PrefixNode* checkpoint_before(const PrefixMatch& match, int position);
  // Starts a sequence's cursor at a position within the match, and gives it the pages before it, windows aside.
  void attach(SequenceState& state, const PrefixMatch& match, int position);
  void detach(SequenceState& state);
  // Moves the cursor to state.length, adding the tokens that the tree lacks. Where the tree has a whole page already,
  // the sequence takes that one in place of its own, which has the same bits.
  void extend(SequenceState& state, const History& history);

  bool has_checkpoint(const Cursor& cursor) const;
  // Takes over the cache's references to the checkpoint's units.
  void add_checkpoint(Cursor& cursor, StateCheckpoint checkpoint);

  // Drops whatever is least worth its bytes. False if nothing can go.
  bool evict();
  // Drops everything. No cursor may be used afterwards.
  void clear();

 private:
  void move_cursor(Cursor& cursor, PrefixNode* node, int position);
  std::unique_ptr<PrefixNode> make_node(PrefixNode* parent, int start);
  PrefixNode* split(PrefixNode* node, int position);
  PrefixNode* append(PrefixNode* node, const SequenceState& state, const History& history);
  void hold_pages(PrefixNode& node, const SequenceState& state);
  void lend_pages(const PrefixNode& node, SequenceState& state);
  void drop_pages(PrefixNode& node);
  void drop_checkpoint(PrefixNode& node);
  PrefixNode* remove_leaf(PrefixNode* leaf);
  double worth(const PrefixNode& node) const;
  PrefixNode* evictable(uint64_t id) const;
  void rank_all();
  PrefixNode* take_least_worth();

  Pools& pools_;
  const StateLayout& layout_;
  const bool rewindable_;
  PrefixNode root_;
  // What eviction chooses from, by id so that it does not depend on addresses.
  std::map<uint64_t, PrefixNode*> leaves_;
  std::map<uint64_t, PrefixNode*> costly_checkpoints_;
  // Their worths and ids as they stood when last weighed, the least first.
  std::set<std::pair<double, uint64_t>> ranking_;
  size_t evictions_until_ranking_ = 0;
  uint64_t last_id_ = 0;
  uint64_t clock_ = 0;  // counts sequences attached
};

}  // namespace benthic
