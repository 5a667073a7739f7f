#include "text/grammar/masker.h"

#include <algorithm>
#include <utility>

namespace benthic::grammar {
namespace {

constexpr size_t max_remembered = 32;

}  // namespace

const Mask& Masker::mask(State exact_state) {
  const State state = recognizer_.loosened(exact_state, tables_.longest());
  auto entry = std::ranges::find(remembered_, state, &Remembered::state);
  if (entry == remembered_.end()) {
    if (remembered_.size() < max_remembered) remembered_.emplace_back();
    entry = std::ranges::min_element(remembered_, {}, &Remembered::last_use);
    entry->state = Recognizer::dead;  // in case of an exception
    set_to_text(state, entry->mask);
    for (const auto& [twin, first] : tables_.twins()) {
      if (has_bit(entry->mask, first)) set_bit(entry->mask, twin);
    }
    add_named_tokens(state, entry->mask);
    entry->state = state;
  }
  entry->last_use = ++uses_;
  return entry->mask;
}

void Masker::forget() {
  for (Remembered& entry : remembered_) entry.state = Recognizer::dead;
}

std::optional<Masker::Promise> Masker::best_promise(State state) const {
  std::optional<Promise> best;
  const std::span<const Item> items = recognizer_.items(state);
  for (const Item& item : items) {
    const Instruction& instruction = network_.instructions[item.address];
    if (instruction.operation != Operation::run) continue;
    const Run& run = network_.runs[instruction.first];
    const bool is_endless = run.max == unbounded || item.count == Recognizer::far_from_bounds;
    const size_t length = is_endless ? tables_.longest() : run.max - std::min(run.max, item.count);
    const auto is_described = [&](const Item& other) {
      return other.count == item.count &&
             (other.address == item.address || std::ranges::count(*run.exact_for, other.address) > 0);
    };
    const bool exact = run.exact_for && std::ranges::all_of(items, is_described);
    if (!exact && length < std::min(Slice::short_length, tables_.longest())) continue;
    if (!best || run.characters.size() > best->run->characters.size()) best = {&run, length, exact};
  }
  return best;
}

void Masker::set_to_text(State state, Mask& mask) {
  const std::optional<Promise> promise = best_promise(state);
  if (!promise) {
    mask.assign(tables_.text_tokens().size(), 0);
    return add_trie(tables_.trie(), state, mask);
  }
  const std::shared_ptr<const Slice> slice = tables_.slice(promise->run->characters);
  if (promise->length >= tables_.longest()) {
    mask = slice->inside;
  } else {
    mask = slice->up_to_length[std::min(promise->length, Slice::short_length)];
    for (const auto& [token, length] : slice->long_tokens) {
      if (length <= promise->length ||
          (!promise->exact && recognizer_.after(state, tables_.text_of(token)) != Recognizer::dead)) {
        set_bit(mask, token);
      }
    }
  }
  add_trie(slice->rest, state, mask);
}

void Masker::add_trie(const TokenTrie& trie, State state, Mask& mask) {
  unvisited_.assign(1, {trie.children(trie.root()), state});
  while (!unvisited_.empty()) {
    const Siblings siblings = unvisited_.back();
    unvisited_.pop_back();
    for (const TokenTrie::Branch& branch : siblings.branches) {
      const State next = recognizer_.after(siblings.state, branch.byte);
      if (next == Recognizer::dead) continue;
      if (branch.token != TokenTrie::no_token) set_bit(mask, branch.token);
      if (branch.child_count > 0) unvisited_.push_back({trie.children(branch), next});
    }
  }
}

void Masker::add_named_tokens(State state, Mask& mask) const {
  for (const Item& item : recognizer_.items(state)) {
    const Instruction& instruction = network_.instructions[item.address];
    const auto token = static_cast<Token>(instruction.first);
    if (instruction.operation == Operation::token) set_bit(mask, token);
    if (instruction.operation != Operation::other_token) continue;
    const bool was_allowed = has_bit(mask, token);
    for (size_t word = 0; word < mask.size(); ++word) mask[word] |= tables_.text_tokens()[word];
    if (!was_allowed) clear_bit(mask, token);
  }
}

}  // namespace benthic::grammar
