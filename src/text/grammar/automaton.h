#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "text/grammar/character_set.h"

namespace benthic::grammar {

constexpr uint32_t unbounded = UINT32_MAX;

// A deterministic finite automaton over characters. State 0 is the start, and each state leads to an accepting one, so
// the empty language has no states. Whatever would need too many throws an `unsupported` Error.
class Automaton {
 public:
  static constexpr size_t max_states = 8192;
  static constexpr size_t max_work = 8'000'000;

  struct Edge {
    CharacterSet characters;
    uint32_t target = 0;
  };

  struct State {
    std::vector<Edge> edges;
    bool accepting = false;
  };

  Automaton() = default;
  // Drops the states that lead nowhere.
  explicit Automaton(std::vector<State> states);
  static Automaton any_number_of(const CharacterSet& characters);
  static Automaton one_of(std::span<const std::string> words);
  // The texts in which `part` does not occur.
  static Automaton without(std::string_view part);

  // Finds the states that can be reached from `start`. expand(key, add) calls add(characters, key) for each way on, and
  // returns whether its key accepts.
  template <class Key, class Expand>
  static Automaton explore(Key start, const Expand& expand, size_t limit = max_states);

  std::span<const State> states() const { return states_; }
  bool empty() const { return states_.empty(); }
  // How many edges and ranges were looked at to make it. Much work may leave few states.
  size_t work() const { return work_; }
  bool matches(std::string_view text) const;
  // For each state, the fewest and the most characters that lead to acceptance.
  std::vector<uint32_t> shortest() const;
  std::vector<uint32_t> longest() const;

  Automaton operator&(const Automaton& other) const { return product(other, false); }
  Automaton operator-(const Automaton& other) const { return product(other, true); }

 private:
  static void add_edge(State& state, CharacterSet characters, uint32_t target);
  Automaton product(const Automaton& other, bool subtract) const;
  std::vector<std::vector<uint32_t>> predecessors() const;

  std::vector<State> states_;
  size_t work_ = 0;
};

// The texts of an automaton whose length in characters is within bounds. The length is counted, not unrolled.
class Language {
 public:
  // Any text.
  Language();
  explicit Language(Automaton automaton, uint32_t min = 0, uint32_t max = unbounded);
  Language(std::shared_ptr<const Automaton> automaton, uint32_t min, uint32_t max);

  // A state that is reached after n characters leads to a text of the language exactly if n plus its shortest() is at
  // most max(), and n plus its longest() at least min().
  const Automaton& automaton() const { return *automaton_; }
  uint32_t min() const { return min_; }
  uint32_t max() const { return max_; }

  bool empty() const { return automaton_->empty(); }
  bool matches(std::string_view text) const;
  // An automaton that needs no counter.
  Automaton unrolled() const;
  Language with_length(uint32_t min, uint32_t max) const;
  Language operator&(const Language& other) const;
  Language operator-(const Automaton& other) const { return Language(*automaton_ - other, min_, max_); }

 private:
  std::shared_ptr<const Automaton> automaton_;
  uint32_t min_ = 0;
  uint32_t max_ = unbounded;
};

template <class Key, class Expand>
Automaton Automaton::explore(Key start, const Expand& expand, size_t limit) {
  std::map<Key, uint32_t> numbers;
  std::vector<const Key*> keys{&numbers.emplace(std::move(start), 0).first->first};
  std::vector<State> states;
  size_t work = 0;
  while (states.size() < keys.size()) {
    State state;
    state.accepting = expand(*keys[states.size()], [&](CharacterSet characters, Key key) {
      work += 1 + characters.ranges().size() / 4 + (characters.empty() ? 0 : state.edges.size() / 16);
      if (work > max_work) fail(ErrorKind::unsupported, "it needs an automaton with too many ways between its states");
      if (characters.empty()) return;
      const auto [entry, is_new] = numbers.try_emplace(std::move(key), static_cast<uint32_t>(keys.size()));
      if (is_new) keys.push_back(&entry->first);
      add_edge(state, std::move(characters), entry->second);
    });
    if (keys.size() > limit) fail(ErrorKind::unsupported, "it needs an automaton of more than {} states", limit);
    states.push_back(std::move(state));
  }
  Automaton automaton(std::move(states));
  automaton.work_ = work;
  return automaton;
}

}  // namespace benthic::grammar
