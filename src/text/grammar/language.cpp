#include <algorithm>

#include "text/grammar/automaton.h"
#include "text/utf8.h"

namespace benthic::grammar {
namespace {

const std::shared_ptr<const Automaton>& any_text() {
  static const auto automaton = std::make_shared<const Automaton>(Automaton::any_number_of(CharacterSet::everything()));
  return automaton;
}

}  // namespace

Language::Language() : automaton_(any_text()) {}

Language::Language(Automaton automaton, uint32_t min, uint32_t max)
    : Language(std::make_shared<const Automaton>(std::move(automaton)), min, max) {}

Language::Language(std::shared_ptr<const Automaton> automaton, uint32_t min, uint32_t max)
    : automaton_(std::move(automaton)) {
  if (empty() || (min == 0 && max == unbounded)) return;
  const uint32_t shortest = automaton_->shortest()[0];
  const uint32_t longest = automaton_->longest()[0];
  if (std::max(min, shortest) > std::min(max, longest)) {
    automaton_ = std::make_shared<const Automaton>();
    return;
  }
  if (min > shortest) min_ = min;
  if (max < longest) max_ = max;
  // The lengths that a state can go on for lie no further apart than there are states. A narrower window may fall
  // between two of them, as 3 does for (aa)*.
  if (min_ > 0 && max_ != unbounded && max_ - min_ + 1 < automaton_->states().size()) *this = Language(unrolled());
}

bool Language::matches(std::string_view text) const {
  const size_t length = count_utf8(text);
  return length >= min_ && length <= max_ && automaton_->matches(text);
}

Automaton Language::unrolled() const {
  if (empty()) return {};
  using Pair = std::pair<uint32_t, uint32_t>;
  return Automaton::explore(Pair(0, 0), [&](const Pair& pair, const auto& add) {
    const auto [number, length] = pair;
    const Automaton::State& state = automaton_->states()[number];
    const uint32_t next = max_ == unbounded ? std::min(length + 1, min_) : length + 1;
    if (length < max_) {
      for (const Automaton::Edge& edge : state.edges) add(edge.characters, Pair(edge.target, next));
    }
    return state.accepting && length >= min_;
  });
}

Language Language::with_length(uint32_t min, uint32_t max) const {
  return {automaton_, std::max(min_, min), std::min(max_, max)};
}

Language Language::operator&(const Language& other) const {
  if (automaton_ == any_text()) return other.with_length(min_, max_);
  if (other.automaton_ == any_text()) return with_length(other.min_, other.max_);
  return Language(*automaton_ & *other.automaton_, std::max(min_, other.min_), std::min(max_, other.max_));
}

}  // namespace benthic::grammar
