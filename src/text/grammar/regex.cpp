#include "text/grammar/regex.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"

namespace benthic::grammar {
namespace {

using Kind = Regex::Kind;

// For a pattern with all its look-aheads.
constexpr size_t max_steps = 4'000'000;
constexpr size_t steps_per_joined_state = 64;

void add_steps(size_t& total, size_t steps) {
  total += steps;
  if (total > max_steps)
    fail(ErrorKind::unsupported, "it is too large once its repetitions and look-aheads are written out");
}

// Thompson's construction, and the subset construction over it.
class Determinizer {
 public:
  // The parts, one after the other, may match anywhere in the text unless they hold anchors.
  Determinizer(std::span<const Regex> parts, size_t& steps) : steps_(steps) {
    positions_.push_back({Kind::characters, &CharacterSet::everything(), {matched}});
    const uint32_t entry = add_sequence(parts, matched);
    start_ = add({Kind::choice, nullptr, {entry}});
    const uint32_t skip = add({Kind::characters, &CharacterSet::everything(), {start_}});
    positions_[start_].next.push_back(skip);
    visited_.resize(positions_.size());
  }

  Automaton run() {
    return Automaton::explore(closure({start_}, true), [&](const Subset& subset, const auto& add_edge) {
      for (auto& [targets, ranges] : moves(subset.positions)) {
        add_edge(CharacterSet(std::move(ranges)), closure(targets, false));
      }
      return subset.accepting;
    });
  }

 private:
  using Positions = std::vector<uint32_t>;
  static constexpr uint32_t matched = 0;  // any text may follow

  struct Position {
    Kind kind;  // characters, choice, start or end
    const CharacterSet* characters;
    Positions next;
  };

  struct Subset {
    Positions positions;  // those that read a character
    bool accepting = false;

    auto operator<=>(const Subset&) const = default;
  };

  void spend(size_t steps) { add_steps(steps_, steps); }

  uint32_t add(Position position) {
    positions_.push_back(std::move(position));
    return static_cast<uint32_t>(positions_.size() - 1);
  }

  uint32_t add_sequence(std::span<const Regex> parts, uint32_t next) {
    for (size_t part = parts.size(); part-- > 0;) next = add_regex(parts[part], next);
    return next;
  }

  uint32_t add_repeat(const Regex& regex, uint32_t next) {
    uint32_t entry = next;
    if (regex.max == unbounded) {
      entry = add({Kind::choice, nullptr, {next}});
      const uint32_t body = add_regex(regex.parts[0], entry);
      positions_[entry].next.push_back(body);
    } else {
      for (uint32_t count = regex.min; count < regex.max; ++count) {
        entry = add({Kind::choice, nullptr, {add_regex(regex.parts[0], entry), next}});
      }
    }
    for (uint32_t count = 0; count < regex.min; ++count) entry = add_regex(regex.parts[0], entry);
    return entry;
  }

  uint32_t add_regex(const Regex& regex, uint32_t next) {
    spend(64);
    switch (regex.kind) {
      case Kind::sequence:
        return add_sequence(regex.parts, next);
      case Kind::repeat:
        return add_repeat(regex, next);
      case Kind::choice: {
        Positions entries;
        for (const Regex& part : regex.parts) entries.push_back(add_regex(part, next));
        return add({Kind::choice, nullptr, std::move(entries)});
      }
      case Kind::followed_by:
      case Kind::not_followed_by:
        fail(ErrorKind::unsupported, "it has a look-ahead that does not directly follow a leading '^'");
      default:
        return add({regex.kind, &regex.characters, {next}});
    }
  }

  // What can be reached without reading a character. Anchors are passed if the text is at its start, or at its end.
  Positions reachable(Positions pending, bool at_start, bool at_end) {
    Positions found;
    ++visit_;
    while (!pending.empty()) {
      spend(1);
      const uint32_t number = pending.back();
      pending.pop_back();
      if (std::exchange(visited_[number], visit_) == visit_) continue;
      const Position& position = positions_[number];
      if (position.kind == Kind::characters) {
        found.push_back(number);
      } else if (position.kind == Kind::choice || (position.kind == Kind::start ? at_start : at_end)) {
        pending.insert(pending.end(), position.next.begin(), position.next.end());
      }
    }
    std::ranges::sort(found);
    return found;
  }

  Subset closure(const Positions& entries, bool at_start) {
    const auto has_match = [](const Positions& found) { return !found.empty() && found[0] == matched; };
    Positions found = reachable(entries, at_start, false);
    if (has_match(found)) return {{matched}, true};
    return {std::move(found), has_match(reachable(entries, at_start, true))};
  }

  // Groups the characters by where they lead.
  std::map<Positions, std::vector<CharacterSet::Range>> moves(const Positions& from) {
    std::vector<char32_t> cuts;
    for (const uint32_t number : from) {
      for (const auto& range : positions_[number].characters->ranges()) {
        cuts.insert(cuts.end(), {range.first, range.last + 1});
      }
    }
    spend(cuts.size());
    std::ranges::sort(cuts);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    spend(cuts.size() * from.size());
    std::map<Positions, std::vector<CharacterSet::Range>> groups;
    for (size_t cut = 1; cut < cuts.size(); ++cut) {
      Positions targets;
      for (const uint32_t number : from) {
        if (positions_[number].characters->contains(cuts[cut - 1])) targets.push_back(positions_[number].next[0]);
      }
      if (!targets.empty()) groups[std::move(targets)].push_back({cuts[cut - 1], cuts[cut] - 1});
    }
    return groups;
  }

  std::vector<Position> positions_;
  uint32_t start_ = 0;
  std::vector<uint32_t> visited_;  // the last visit to each position
  uint32_t visit_ = 0;
  size_t& steps_;
};

void flatten(Regex regex, std::vector<Regex>& parts) {
  if (regex.kind != Kind::sequence) return parts.push_back(std::move(regex));
  for (Regex& part : regex.parts) flatten(std::move(part), parts);
}

// ^[...]{m,n}$ needs one state, however large its bounds are.
std::optional<Language> as_counted_class(std::span<const Regex> parts) {
  if (parts.size() != 3 || parts[0].kind != Kind::start || parts[2].kind != Kind::end) return std::nullopt;
  const Regex& repeat = parts[1];
  if (repeat.kind != Kind::repeat || repeat.parts[0].kind != Kind::characters) return std::nullopt;
  return Language(Automaton::any_number_of(repeat.parts[0].characters), repeat.min, repeat.max);
}

}  // namespace

Language texts_holding(Regex regex, size_t& steps) {
  std::vector<Regex> parts;
  flatten(std::move(regex), parts);
  // A look-ahead at the start is a second condition on the whole text.
  Language conditions;
  if (!parts.empty() && parts[0].kind == Kind::start) {
    auto look = parts.begin() + 1;
    for (; look != parts.end(); ++look) {
      if (look->kind == Kind::start) continue;
      if (look->kind != Kind::followed_by && look->kind != Kind::not_followed_by) break;
      const Language ahead = texts_holding({.parts = {parts[0], std::move(look->parts[0])}}, steps);
      conditions = look->kind == Kind::followed_by ? conditions & ahead : conditions - ahead.unrolled();
      add_steps(steps, steps_per_joined_state * conditions.automaton().states().size());
    }
    parts.erase(parts.begin() + 1, look);
  }
  if (const auto counted = as_counted_class(parts)) return conditions & *counted;
  return conditions & Language(Determinizer(parts, steps).run());
}

Language regex_matching(std::string_view pattern) {
  size_t steps = 0;
  return texts_holding({.parts = {{.kind = Kind::start}, parse_regex(pattern), {.kind = Kind::end}}}, steps);
}

}  // namespace benthic::grammar
