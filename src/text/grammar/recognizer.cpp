#include "text/grammar/recognizer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace benthic::grammar {
namespace {

constexpr size_t max_steps = 4'000'000;
constexpr size_t max_kept_values = 4'000'000;
// A state takes 1 KiB, and a value 32 bytes at most.
constexpr size_t state_cost = 64;
constexpr size_t crowded_states = 4096;
constexpr size_t crowded_values = 262'144;

template <class Value>
void sort_and_deduplicate(std::vector<Value>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

[[noreturn]] void fail_as_ambiguous() {
  fail(ErrorKind::invalid_argument,
       "the grammar is too ambiguous to follow any further; rewrite it so that a text can be read in fewer ways");
}

}  // namespace

Recognizer::Recognizer(const Network& network) : network_(network), visits_(64) { intern_found(); }

Recognizer::State Recognizer::start() {
  pending_.assign(1, {.address = network_.rules[0], .frame = root_frame});
  return close();
}

// Fills in the whole range of bytes around this one that no edge tells from it.
Recognizer::State Recognizer::compute_after(State state, uint8_t byte) {
  int first = 0;
  int last = 255;
  pending_.clear();
  steps_ += items(state).size();
  for (const Item& item : items(state)) {
    const Instruction& instruction = network_.instructions[item.address];
    if (instruction.operation != Operation::bytes) continue;
    for (const ByteEdge& edge : network_.edges_of(instruction)) {
      if (edge.last < byte) {
        first = std::max(first, edge.last + 1);
      } else if (edge.first > byte) {
        last = std::min(last, edge.first - 1);
      } else {
        first = std::max<int>(first, edge.first);
        last = std::min<int>(last, edge.last);
        go_on(item, edge.next);
      }
    }
  }
  const State next = close();
  std::fill_n(transitions_[state]->begin() + first, last - first + 1, next);
  return next;
}

Recognizer::State Recognizer::after_token(State state, Token token, bool is_text) {
  pending_.clear();
  for (const Item& item : items(state)) {
    const Instruction& instruction = network_.instructions[item.address];
    const bool is_named = instruction.first == static_cast<uint32_t>(token);
    if (instruction.operation == (is_named ? Operation::token : Operation::other_token) && (is_named || is_text)) {
      go_on(item, instruction.next);
    }
  }
  return close();
}

Recognizer::State Recognizer::either(State first, State second) {
  if (first == dead || second == dead) return first == dead ? second : first;
  found_.assign(items(first).begin(), items(first).end());
  found_.insert(found_.end(), items(second).begin(), items(second).end());
  return intern_found();
}

Recognizer::State Recognizer::loosened(State state, size_t horizon) {
  for (const Item& promise : items(state)) {
    const Instruction& instruction = network_.instructions[promise.address];
    if (instruction.operation != Operation::run) continue;
    const Run& run = network_.runs[instruction.first];
    const auto is_far = [&](const Item& item) {
      return item.address >= run.begin && item.address < run.end && item.count >= run.min &&
             item.count + horizon < run.max;
    };
    if (run.max == unbounded || !is_far(promise)) continue;
    found_.assign(items(state).begin(), items(state).end());
    for (Item& item : found_) {
      if (is_far(item)) item.count = far_from_bounds;
    }
    return intern_found();
  }
  return state;
}

bool Recognizer::is_crowded() const {
  return states_.size() > crowded_states + kept_values_ / state_cost ||
         states_.value_count() + frames_.value_count() > crowded_values + 2 * kept_values_;
}

void Recognizer::keep_only(const std::vector<State*>& states) {
  std::vector<bool> is_needed(frames_.size());
  size_t needed_values = 0;
  const auto need = [&](const Item& item) {
    if (item.frame < is_needed.size()) is_needed[item.frame] = true;
  };
  for (const State* state : states) {
    std::ranges::for_each(items(*state), need);
    needed_values += items(*state).size();
  }
  for (uint32_t frame = frames_.size(); frame-- > 0;) {
    if (!is_needed[frame]) continue;
    for (const Caller& caller : frames_[frame]) need(caller.resume);
    needed_values += frames_[frame].size();
  }
  if (needed_values > max_kept_values) fail_as_ambiguous();

  const Interner<Caller> old_frames = std::exchange(frames_, {});
  std::vector<uint32_t> numbers(old_frames.size());
  const auto renumber = [&](Item& item) {
    if (item.frame < numbers.size()) item.frame = numbers[item.frame];
  };
  for (uint32_t frame = 0; frame < old_frames.size(); ++frame) {
    if (!is_needed[frame]) continue;
    callers_.assign(old_frames[frame].begin(), old_frames[frame].end());
    for (Caller& caller : callers_) renumber(caller.resume);
    numbers[frame] = frames_.intern(callers_);
  }

  kept_values_ = needed_values;
  const Interner<Item> old_states = std::exchange(states_, {});
  transitions_.clear();
  found_.clear();
  intern_found();
  for (State* state : states) {
    found_.assign(old_states[*state].begin(), old_states[*state].end());
    std::ranges::for_each(found_, renumber);
    *state = intern_found();
  }
}

void Recognizer::go_on(Item item, Address address) {
  item.address = address;
  pending_.push_back(item);
}

// Runs the pending items until each waits for input.
Recognizer::State Recognizer::close() {
  if (pending_.empty()) return dead;
  found_.clear();
  callers_.clear();
  visit_count_ = 0;
  ++round_;
  while (!pending_.empty()) {
    if (++steps_ > max_steps) fail_as_ambiguous();
    const Item item = pending_.back();
    pending_.pop_back();
    execute(item);
  }
  if (!callers_.empty()) {
    sort_and_deduplicate(callers_);
    const uint32_t frame = frames_.intern(callers_);
    for (Item& item : found_) {
      if (item.frame == this_frame) item.frame = frame;
    }
  }
  return intern_found();
}

void Recognizer::execute(Item item) {
  const Instruction& instruction = network_.instructions[item.address];
  switch (instruction.operation) {
    case Operation::bytes:
    case Operation::token:
    case Operation::other_token:
    case Operation::run:
      return found_.push_back(item);
    case Operation::finish:
      return finish({.rule = item.rule, .frame = item.frame});
    case Operation::fork:
      if (!is_first_visit(item)) return;
      for (const Address target : network_.targets_of(instruction)) go_on(item, target);
      return;
    case Operation::enter:
      if (is_first_visit(item)) go_on({.rule = item.rule, .frame = item.frame}, network_.rules[instruction.first]);
      return;
    case Operation::call:
    case Operation::call_or_skip:
      if (!is_first_visit(item)) return;
      go_on({.rule = instruction.first, .frame = this_frame}, network_.rules[instruction.first]);
      item.address = instruction.next;
      callers_.push_back({instruction.first, item});
      if (instruction.operation == Operation::call) return;
      break;
    case Operation::guard:
      if (item.count != far_from_bounds && (item.count < instruction.first || item.count > instruction.second)) return;
      break;
    case Operation::increment:
      if (item.count < instruction.first) ++item.count;
      break;
    case Operation::claim:
      if ((item.seen & instruction.members()) != 0) return;
      item.seen |= instruction.members();
      break;
    case Operation::has_all:
    case Operation::lacks_some:
      if (((instruction.members() & ~item.seen) == 0) != (instruction.operation == Operation::has_all)) return;
      break;
  }
  go_on(item, instruction.next);
}

void Recognizer::finish(const Item& item) {
  // The caller of a rule that matched the empty text has gone on already, by call_or_skip.
  if (item.frame == this_frame || !is_first_visit(item)) return;
  if (item.frame == root_frame) return found_.push_back(item);
  for (const Caller& caller : std::ranges::equal_range(frames_[item.frame], item.rule, {}, &Caller::callee)) {
    pending_.push_back(caller.resume);
    if (caller.resume.frame == this_frame) pending_.back().frame = item.frame;
  }
}

bool Recognizer::is_first_visit(const Item& item) {
  if (2 * visit_count_ >= visits_.size()) {
    const std::vector<Visit> old = std::exchange(visits_, std::vector<Visit>(4 * visits_.size()));
    visit_count_ = 0;
    for (const Visit& visit : old) {
      if (visit.round == round_) is_first_visit(visit.item);
    }
  }
  size_t slot = item.hash() & (visits_.size() - 1);
  for (; visits_[slot].round == round_; slot = (slot + 1) & (visits_.size() - 1)) {
    if (visits_[slot].item == item) return false;
  }
  visits_[slot] = {item, round_};
  ++visit_count_;
  return true;
}

Recognizer::State Recognizer::intern_found() {
  sort_and_deduplicate(found_);
  const State state = states_.intern(found_);
  if (state == transitions_.size()) {
    transitions_.push_back(std::make_unique_for_overwrite<std::array<State, 256>>());
    transitions_.back()->fill(unknown);
    steps_ += state_cost;
  }
  return state;
}

}  // namespace benthic::grammar
