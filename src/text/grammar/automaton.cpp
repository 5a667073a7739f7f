#include "text/grammar/automaton.h"

#include <algorithm>
#include <set>

#include "text/utf8.h"

namespace benthic::grammar {
namespace {

std::u32string characters_of(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    const Character character = first_character(text);
    characters += character.code_point;
    text.remove_prefix(character.length);
  }
  return characters;
}

const Automaton::Edge* edge_for(const Automaton::State& state, char32_t character) {
  for (const Automaton::Edge& edge : state.edges) {
    if (edge.characters.contains(character)) return &edge;
  }
  return nullptr;
}

}  // namespace

Automaton::Automaton(std::vector<State> states) : states_(std::move(states)) {
  const std::vector<uint32_t> distances = shortest();
  const auto is_dead = [&](const Edge& edge) { return distances[edge.target] == unbounded; };
  std::vector<uint32_t> numbers(states_.size());
  std::vector<State> alive;
  for (size_t state = 0; state < states_.size() && distances[0] != unbounded; ++state) {
    numbers[state] = static_cast<uint32_t>(alive.size());
    if (distances[state] != unbounded) alive.push_back(std::move(states_[state]));
  }
  for (State& state : alive) {
    std::erase_if(state.edges, is_dead);
    for (Edge& edge : state.edges) edge.target = numbers[edge.target];
  }
  states_ = std::move(alive);
}

Automaton Automaton::any_number_of(const CharacterSet& characters) {
  return explore(0, [&](int, const auto& add) {
    add(characters, 0);
    return true;
  });
}

// With the words in order, only a state's last edge can be on the way of the next.
Automaton Automaton::one_of(std::span<const std::string> words) {
  constexpr size_t max_letters = 16 * max_states;
  std::vector<State> states(1);
  for (const std::string_view word : std::set<std::string_view>(words.begin(), words.end())) {
    uint32_t state = 0;
    for (const char32_t character : characters_of(word)) {
      if (const auto& edges = states[state].edges; !edges.empty() && edges.back().characters.contains(character)) {
        state = edges.back().target;
        continue;
      }
      if (states.size() > max_letters) fail(ErrorKind::unsupported, "it lists over {} characters", max_letters);
      const auto target = static_cast<uint32_t>(states.size());
      states[state].edges.push_back({CharacterSet(character), target});
      states.emplace_back();
      state = target;
    }
    states[state].accepting = true;
  }
  return Automaton(std::move(states));
}

// A state is the length of the longest start of `part` that the text ends with.
Automaton Automaton::without(std::string_view part) {
  const std::u32string characters = characters_of(part);
  const std::set<char32_t> distinct(characters.begin(), characters.end());
  return explore(size_t{0}, [&](size_t matched, const auto& add) {
    CharacterSet others = CharacterSet::everything();
    for (const char32_t character : distinct) {
      const std::u32string text = characters.substr(0, matched) + character;
      std::u32string_view tail = text;
      while (!characters.starts_with(tail)) tail.remove_prefix(1);
      if (tail.size() < characters.size()) add(CharacterSet(character), tail.size());
      others = others - CharacterSet(character);
    }
    add(others, 0);
    return true;
  });
}

bool Automaton::matches(std::string_view text) const {
  if (empty()) return false;
  uint32_t state = 0;
  for (const char32_t character : characters_of(text)) {
    const Edge* edge = edge_for(states_[state], character);
    if (edge == nullptr) return false;
    state = edge->target;
  }
  return states_[state].accepting;
}

std::vector<uint32_t> Automaton::shortest() const {
  const auto sources = predecessors();
  std::vector<uint32_t> lengths(states_.size(), unbounded);
  std::vector<uint32_t> queue;
  const auto reach = [&](uint32_t state, uint32_t length) {
    if (lengths[state] != unbounded) return;
    lengths[state] = length;
    queue.push_back(state);
  };
  for (uint32_t state = 0; state < states_.size(); ++state) {
    if (states_[state].accepting) reach(state, 0);
  }
  for (size_t next = 0; next < queue.size(); ++next) {
    const uint32_t state = queue[next];
    for (const uint32_t source : sources[state]) reach(source, lengths[state] + 1);
  }
  return lengths;
}

// Settles a state once all its targets are settled, which never happens to one that leads to a cycle.
std::vector<uint32_t> Automaton::longest() const {
  const auto sources = predecessors();
  std::vector<uint32_t> lengths(states_.size(), unbounded);
  std::vector<size_t> unsettled(states_.size());
  std::vector<uint32_t> ready;
  for (uint32_t state = 0; state < states_.size(); ++state) {
    unsettled[state] = states_[state].edges.size();
    if (unsettled[state] == 0) ready.push_back(state);
  }
  while (!ready.empty()) {
    const uint32_t state = ready.back();
    ready.pop_back();
    lengths[state] = 0;
    for (const Edge& edge : states_[state].edges) lengths[state] = std::max(lengths[state], lengths[edge.target] + 1);
    for (const uint32_t source : sources[state]) {
      if (--unsettled[source] == 0) ready.push_back(source);
    }
  }
  return lengths;
}

void Automaton::add_edge(State& state, CharacterSet characters, uint32_t target) {
  const auto edge = std::ranges::find(state.edges, target, &Edge::target);
  if (edge == state.edges.end()) {
    state.edges.push_back({std::move(characters), target});
  } else {
    edge->characters = edge->characters | characters;
  }
}

Automaton Automaton::product(const Automaton& other, bool subtract) const {
  if (empty() || other.empty()) return subtract ? *this : Automaton();
  using Pair = std::pair<uint32_t, uint32_t>;
  constexpr uint32_t left_behind = unbounded;  // `other` has refused the text
  const State nowhere;
  const auto expand = [&](const Pair& pair, const auto& add) {
    const State& mine = states_[pair.first];
    const State& theirs = pair.second == left_behind ? nowhere : other.states_[pair.second];
    for (const Edge& edge : mine.edges) {
      CharacterSet rest = edge.characters;
      for (const Edge& their_edge : theirs.edges) {
        add(edge.characters & their_edge.characters, Pair(edge.target, their_edge.target));
        if (subtract) rest = rest - their_edge.characters;
      }
      if (subtract) add(std::move(rest), Pair(edge.target, left_behind));
    }
    return mine.accepting && theirs.accepting != subtract;
  };
  return explore(Pair(0, 0), expand, max_states + states_.size() + other.states_.size());
}

std::vector<std::vector<uint32_t>> Automaton::predecessors() const {
  std::vector<std::vector<uint32_t>> sources(states_.size());
  for (uint32_t state = 0; state < states_.size(); ++state) {
    for (const Edge& edge : states_[state].edges) sources[edge.target].push_back(state);
  }
  return sources;
}

}  // namespace benthic::grammar
