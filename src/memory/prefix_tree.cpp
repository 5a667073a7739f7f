#include "memory/prefix_tree.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace benthic {
namespace {

// The node, at or above this one, that holds the token before `position`. The root for position 0.
PrefixNode* holder_of(PrefixNode* node, int position) {
  while (node->parent != nullptr && position <= node->start) node = node->parent;
  return node;
}

PrefixNode* child_of(const PrefixNode& node, const Element& first) {
  const auto found = node.children.find(first);
  return found == node.children.end() ? nullptr : found->second.get();
}

}  // namespace

PrefixTree::PrefixTree(Pools& pools, const StateLayout& layout)
    : pools_(pools), layout_(layout), rewindable_(is_rewindable(layout)) {}

// Leaf by leaf, because a long history would make the nodes' own destructors recurse deeply.
void PrefixTree::clear() {
  while (!leaves_.empty()) remove_leaf(leaves_.begin()->second);
  root_.cursors = 0;
}

PrefixMatch PrefixTree::match(const History& history) {
  PrefixNode* node = &root_;
  int length = 0;
  while (length == node->end() && length < history.size()) {
    PrefixNode* child = child_of(*node, history.at(length));
    if (child == nullptr) break;
    node = child;
    length += history.match(length, node->elements);
  }
  const bool tree_goes_on = length < node->end() || !node->children.empty();
  return {node, length, tree_goes_on && length < history.size()};
}

PrefixNode* PrefixTree::checkpoint_before(const PrefixMatch& match, int position) {
  PrefixNode* node = match.node;
  while (node->parent != nullptr && (node->end() > position || !node->checkpoint)) node = node->parent;
  return node;
}

void PrefixTree::attach(SequenceState& state, const PrefixMatch& match, int position) {
  ++clock_;
  PrefixNode* node = holder_of(match.node, position);
  move_cursor(state.cursor, node, position);
  state.length = position;
  state.pages.assign(layout_.groups.size(), std::vector<Unit>(pages_for(position), kNoUnit));

  const PrefixNode* last = node;
  while (!last->ends_page() && !last->children.empty()) last = last->children.begin()->second.get();
  lend_pages(*last, state);
  for (; node->parent != nullptr; node = node->parent) {
    if (node != last && node->ends_page()) lend_pages(*node, state);
  }
}

void PrefixTree::detach(SequenceState& state) { move_cursor(state.cursor, nullptr, 0); }

void PrefixTree::move_cursor(Cursor& cursor, PrefixNode* node, int position) {
  if (cursor.node != nullptr) --cursor.node->cursors;
  cursor = {node, position};
  if (node == nullptr) return;
  ++node->cursors;
  node->last_used = clock_;
}

void PrefixTree::extend(SequenceState& state, const History& history) {
  int position = state.cursor.position;
  PrefixNode* node = holder_of(state.cursor.node, position);
  while (position < state.length) {
    if (position == node->end()) {
      PrefixNode* child = child_of(*node, history.at(position));
      if (child == nullptr) {
        node = append(node, state, history);
        position = node->end();
        continue;
      }
      node = child;
    }
    const int end = std::min(node->end(), state.length);
    position += history.match(position, std::span(node->elements).subspan(position - node->start, end - position));
    if (position < end) node = split(node, position);
    if (position % kPageTokens == 0) lend_pages(*node, state);
  }
  move_cursor(state.cursor, node, position);
}

std::unique_ptr<PrefixNode> PrefixTree::make_node(PrefixNode* parent, int start) {
  auto node = std::make_unique<PrefixNode>();
  node->id = ++last_id_;
  node->parent = parent;
  node->start = start;
  node->last_used = clock_;
  return node;
}

// Returns the new upper part. The lower part stays the same object, so cursors into either remain valid.
PrefixNode* PrefixTree::split(PrefixNode* node, int position) {
  std::unique_ptr<PrefixNode>& place = node->parent->children.at(node->elements.front());
  std::unique_ptr<PrefixNode> upper = make_node(node->parent, node->start);
  const auto cut = node->elements.begin() + (position - node->start);
  upper->elements.assign(node->elements.begin(), cut);
  node->elements.erase(node->elements.begin(), cut);
  node->start = position;
  node->parent = upper.get();
  upper->children[node->elements.front()] = std::move(place);
  place = std::move(upper);
  return place.get();
}

// Adds the sequence's tokens after this node, up to the end of their page. Returns the node that ends with them.
PrefixNode* PrefixTree::append(PrefixNode* node, const SequenceState& state, const History& history) {
  const int start = node->end();
  if (!node->ends_page()) drop_pages(*node);
  if (node->ends_page() || node->checkpoint || !node->children.empty()) {
    leaves_.erase(node->id);
    std::unique_ptr<PrefixNode>& child = node->children[history.at(start)];
    child = make_node(node, start);
    node = child.get();
    leaves_[node->id] = node;
  }
  const int end = std::min(state.length, round_up(start + 1, kPageTokens));
  for (int index = start; index < end; ++index) node->elements.push_back(history.at(index));
  hold_pages(*node, state);
  return node;
}

void PrefixTree::hold_pages(PrefixNode& node, const SequenceState& state) {
  for (int group = 0; group < std::ssize(layout_.groups); ++group) {
    const bool is_window = layout_.groups[group].window > 0;
    node.pages.push_back(is_window ? kNoUnit : state.pages[group][node.start / kPageTokens]);
    pools_.retain(group, node.pages.back(), Holder::cache);
  }
}

void PrefixTree::lend_pages(const PrefixNode& node, SequenceState& state) {
  for (int group = 0; group < std::ssize(node.pages); ++group) {
    if (node.pages[group] == kNoUnit) continue;
    Unit& entry = state.pages[group][node.start / kPageTokens];
    pools_.retain(group, node.pages[group], Holder::sequence);
    pools_.release(group, std::exchange(entry, node.pages[group]), Holder::sequence);
  }
}

void PrefixTree::drop_pages(PrefixNode& node) {
  for (int group = 0; group < std::ssize(node.pages); ++group) pools_.release(group, node.pages[group], Holder::cache);
  node.pages.clear();
}

bool PrefixTree::has_checkpoint(const Cursor& cursor) const {
  const PrefixNode* node = holder_of(cursor.node, cursor.position);
  return node->end() == cursor.position && node->checkpoint;
}

void PrefixTree::add_checkpoint(Cursor& cursor, StateCheckpoint checkpoint) {
  BENTHIC_CHECK(cursor.position > 0 && !has_checkpoint(cursor));
  PrefixNode* node = holder_of(cursor.node, cursor.position);
  if (cursor.position < node->end()) node = split(node, cursor.position);
  move_cursor(cursor, node, cursor.position);
  node->checkpoint = std::move(checkpoint);
  if (!rewindable_) costly_checkpoints_[node->id] = node;
}

void PrefixTree::drop_checkpoint(PrefixNode& node) {
  if (!node.checkpoint) return;
  const PageTables& pages = node.checkpoint->window_pages;
  for (int group = 0; group < std::ssize(pages); ++group) {
    for (const Unit page : pages[group]) pools_.release(group, page, Holder::cache);
  }
  pools_.release(pools_.slot_pool(), node.checkpoint->slot, Holder::cache);
  node.checkpoint.reset();
  costly_checkpoints_.erase(node.id);
}

// Returns its parent.
PrefixNode* PrefixTree::remove_leaf(PrefixNode* leaf) {
  PrefixNode* parent = leaf->parent;
  const bool is_last_child = parent->children.size() == 1;
  if (is_last_child && !parent->ends_page()) parent->pages = std::exchange(leaf->pages, {});
  if (is_last_child && parent != &root_) leaves_[parent->id] = parent;
  parent->last_used = std::max(parent->last_used, leaf->last_used);
  drop_pages(*leaf);
  drop_checkpoint(*leaf);
  leaves_.erase(leaf->id);
  parent->children.erase(parent->children.find(leaf->elements.front()));
  return parent;
}

}  // namespace benthic
