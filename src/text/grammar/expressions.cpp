#include "text/grammar/expressions.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/error.h"

namespace benthic::grammar {
namespace {

constexpr size_t max_expressions = 1'000'000;
// A long rule is looked at again whenever one of its parts is settled.
constexpr size_t max_settling_steps = 32'000'000;

struct Facts {
  bool possible = false;
  bool nullable = false;
};

// What follows for an expression from what is known so far about its children.
struct Deduction {
  const Expressions& known;

  Facts of(Node node) const { return {known.is_possible(node), known.is_nullable(node)}; }

  Facts operator()(const Literal& literal) const { return {true, literal.bytes.empty()}; }
  Facts operator()(const OneToken&) const { return {true, false}; }
  Facts operator()(const OneCharacter& one) const { return {!one.characters.empty(), false}; }
  Facts operator()(const Reference& reference) const { return reference.target ? of(*reference.target) : Facts(); }

  Facts operator()(const Text& text) const {
    return {!text.language.empty(), text.spelling == Spelling::plain && text.language.matches("")};
  }

  Facts operator()(const Sequence& sequence) const {
    return {std::ranges::all_of(sequence.parts, [&](Node part) { return known.is_possible(part); }),
            std::ranges::all_of(sequence.parts, [&](Node part) { return known.is_nullable(part); })};
  }

  Facts operator()(const Choice& choice) const {
    return {std::ranges::any_of(choice.alternatives, [&](Node part) { return known.is_possible(part); }),
            std::ranges::any_of(choice.alternatives, [&](Node part) { return known.is_nullable(part); })};
  }

  Facts operator()(const Repeat& repeat) const {
    if (repeat.min > repeat.max) return {};
    return repeat.min == 0 ? Facts{true, true} : of(repeat.body);
  }

  Facts operator()(const Members& list) const {
    uint32_t fewest = 0;
    uint32_t most = 0;
    for (const Members::Member& member : list.members) {
      if (member.required && !known.is_possible(member.node)) return {};
      fewest += member.required;
      most += known.is_possible(member.node);
    }
    if (list.extra && known.is_possible(*list.extra)) most = unbounded;
    fewest = std::max(fewest, list.min);
    return {fewest <= std::min(most, list.max), fewest == 0};
  }
};

}  // namespace

std::vector<Node> children_of(const Expression& expression) {
  if (const auto* sequence = std::get_if<Sequence>(&expression)) return sequence->parts;
  if (const auto* choice = std::get_if<Choice>(&expression)) return choice->alternatives;
  std::vector<Node> children;
  if (const auto* repeat = std::get_if<Repeat>(&expression)) {
    children.push_back(repeat->body);
  } else if (const auto* reference = std::get_if<Reference>(&expression)) {
    if (reference->target) children.push_back(*reference->target);
  } else if (const auto* list = std::get_if<Members>(&expression)) {
    for (const Members::Member& member : list->members) children.push_back(member.node);
    if (list->extra) children.push_back(*list->extra);
    children.push_back(list->separator);
  }
  return children;
}

Node Expressions::add(Expression expression) {
  if (entries_.size() == max_expressions) {
    fail(ErrorKind::invalid_argument, "the grammar has more than {} parts; make it smaller", max_expressions);
  }
  entries_.push_back({std::move(expression)});
  return static_cast<Node>(entries_.size() - 1);
}

Node Expressions::sequence(std::vector<Node> parts) {
  return parts.size() == 1 ? parts[0] : add(Sequence{std::move(parts)});
}

Node Expressions::choice(std::vector<Node> alternatives) {
  return alternatives.size() == 1 ? alternatives[0] : add(Choice{std::move(alternatives)});
}

void Expressions::define(Node declared, Node target) {
  std::get<Reference>(entries_.at(static_cast<size_t>(declared)).expression).target = target;
}

void Expressions::settle() {
  const size_t first = std::exchange(settled_, entries_.size());
  std::vector<std::vector<size_t>> parents(entries_.size() - first);
  std::vector<bool> is_queued(parents.size(), true);
  std::vector<size_t> costs;
  std::deque<size_t> queue;
  for (size_t node = first; node < entries_.size(); ++node) {
    const std::vector<Node> children = children_of(entries_[node].expression);
    costs.push_back(children.size());
    for (const Node child : children) {
      if (static_cast<size_t>(child) >= first) parents.at(static_cast<size_t>(child) - first).push_back(node);
    }
    queue.push_back(node);
  }
  for (size_t steps = 0; !queue.empty(); queue.pop_front()) {
    const size_t node = queue.front();
    if ((steps += costs[node - first]) > max_settling_steps) {
      fail(ErrorKind::invalid_argument, "the grammar is too complex to compile; split its longest rules");
    }
    is_queued[node - first] = false;
    Entry& changed = entries_[node];
    const Facts facts = std::visit(Deduction{*this}, changed.expression);
    if (facts.possible == changed.possible && facts.nullable == changed.nullable) continue;
    changed.possible = facts.possible;
    changed.nullable = facts.nullable;
    for (const size_t parent : parents[node - first]) {
      if (!is_queued[parent - first]) queue.push_back(parent);
      is_queued[parent - first] = true;
    }
  }
}

}  // namespace benthic::grammar
