#include "text/grammar/assembler.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace benthic::grammar {
namespace {

constexpr size_t max_size = 4'000'000;

// Nearly every token is made of letters, so a walk through the tokens of a set without them is short.
bool is_broad(const CharacterSet& characters) {
  return (characters & CharacterSet('a', 'z')).size() > 13 || characters.size() > 1000;
}

// For each state, characters of which any text can be read from it: those that every later state has a way on for, or
// else those that lead back to it.
std::vector<CharacterSet> free_characters(const Automaton& automaton) {
  const auto states = automaton.states();
  std::vector<CharacterSet> free(states.size());
  for (size_t state = 0; state < states.size(); ++state) {
    for (const Automaton::Edge& edge : states[state].edges) free[state] = free[state] | edge.characters;
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t state = states.size(); state-- > 0;) {
      for (const Automaton::Edge& edge : states[state].edges) {
        if (free[state].empty() || free[state] == free[edge.target]) continue;
        CharacterSet common = free[state] & free[edge.target];
        changed |= common != free[state];
        free[state] = std::move(common);
      }
    }
  }
  for (size_t state = 0; state < states.size(); ++state) {
    for (const Automaton::Edge& edge : states[state].edges) {
      if (edge.target == state && edge.characters.size() > free[state].size()) free[state] = edge.characters;
    }
  }
  return free;
}

uint32_t minus(uint32_t bound, uint32_t amount) { return bound > amount ? bound - amount : 0; }

}  // namespace

Address Assembler::add(Instruction instruction) {
  if (network_.instructions.size() + network_.edges.size() > max_size) {
    fail(ErrorKind::invalid_argument, "the grammar compiles to more than {} steps; make it smaller", max_size);
  }
  network_.instructions.push_back(instruction);
  return here() - 1;
}

Address Assembler::fork(const std::vector<Address>& targets) {
  if (targets.size() == 1) return targets[0];
  const Address address = reserve_fork();
  fill_fork(address, targets);
  return address;
}

void Assembler::fill_fork(Address fork, const std::vector<Address>& targets) {
  network_.instructions[fork].first = static_cast<uint32_t>(network_.targets.size());
  network_.instructions[fork].second = static_cast<uint32_t>(targets.size());
  network_.targets.insert(network_.targets.end(), targets.begin(), targets.end());
}

Address Assembler::guard(uint32_t min, uint32_t max, Address next) {
  return min == 0 && max == unbounded ? next : add({Operation::guard, min, max, next});
}

Address Assembler::guard_room(uint32_t max, Address next) {
  if (max == 0) return fork({});
  return max == unbounded ? next : guard(0, max - 1, next);
}

Address Assembler::increment(uint32_t min, uint32_t max, Address next) {
  const uint32_t limit = max == unbounded ? min : max;
  return limit == 0 ? next : add({Operation::increment, limit, 0, next});
}

Address Assembler::test_members(Operation test, uint64_t members, Address next) {
  return add({test, static_cast<uint32_t>(members), static_cast<uint32_t>(members >> 32), next});
}

Address Assembler::bytes(const Edges& edges) {
  const auto first = static_cast<uint32_t>(network_.edges.size());
  network_.edges.insert(network_.edges.end(), edges.begin(), edges.end());
  return add({Operation::bytes, first, static_cast<uint32_t>(edges.size())});
}

Address Assembler::literal(std::string_view text, Address next) {
  for (size_t at = text.size(); at-- > 0;) {
    const auto byte = static_cast<uint8_t>(text[at]);
    network_.edges.push_back({byte, byte, next});
    next = add({Operation::bytes, static_cast<uint32_t>(network_.edges.size() - 1), 1});
  }
  return next;
}

Address Assembler::text(const Text& text, Address next) {
  const Automaton& automaton = text.language.automaton();
  const uint32_t min = text.language.min();
  const uint32_t max = text.language.max();
  const bool quoted = text.spelling == Spelling::quoted;
  const auto states = automaton.states();
  const std::vector<uint32_t> shortest = max == unbounded ? std::vector<uint32_t>(states.size()) : automaton.shortest();
  const std::vector<uint32_t> longest = min == 0 ? std::vector<uint32_t>(states.size()) : automaton.longest();
  const uint32_t sure_max = max == unbounded ? max : minus(max, std::ranges::max(shortest));
  const std::vector<CharacterSet> free = free_characters(automaton);

  const Address begin = here();
  const size_t first_run = network_.runs.size();
  const Address closing = quoted ? literal("\"", next) : next;
  const Address leave = guard(min, unbounded, closing);
  std::vector<Address> heads;
  std::vector<Address> arrivals;
  for (size_t state = 0; state < states.size(); ++state) {
    heads.push_back(reserve_fork());
    arrivals.push_back(increment(min, max, heads.back()));
  }
  for (size_t state = 0; state < states.size(); ++state) {
    Run run{
        .characters = quoted ? free[state] & unescaped() : free[state], .max = sure_max, .min = min, .begin = begin};
    std::vector<Address> targets;
    if (states[state].accepting) targets.push_back(leave);
    for (const auto& [characters, target] : states[state].edges) {
      if (shortest[target] >= max) continue;
      const Address read = character(characters, text.spelling, arrivals[target]);
      const uint32_t latest = max == unbounded ? max : max - 1 - shortest[target];
      targets.push_back(guard(minus(minus(min, 1), longest[target]), latest, read));
      if (quoted && states.size() == 1) run.exact_for = {{read, closing}};
    }
    promise(std::move(run), targets);
    fill_fork(heads[state], targets);
  }
  for (size_t run = first_run; run < network_.runs.size(); ++run) network_.runs[run].end = here();
  return quoted ? literal("\"", heads[0]) : heads[0];
}

void Assembler::promise(Run run, std::vector<Address>& targets) {
  if (run.characters.empty() || !is_broad(run.characters)) return;
  run.end = here() + 1;
  targets.push_back(add({Operation::run, static_cast<uint32_t>(network_.runs.size())}));
  network_.runs.push_back(std::move(run));
}

}  // namespace benthic::grammar
