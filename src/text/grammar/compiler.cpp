#include "text/grammar/compiler.h"

#include <algorithm>
#include <utility>

#include "text/grammar/assembler.h"

namespace benthic::grammar {
namespace {

// Anything nested deeper becomes a rule, which keeps the compiler's own stack short.
constexpr int max_inline_depth = 32;
constexpr size_t max_copied_literal = 16;
constexpr size_t max_searched_nodes = 64;
constexpr size_t max_found_ranges = 128;
constexpr uint32_t no_rule = UINT32_MAX;

// The possible members of a list. Its count is of the members that are not required, extras included.
struct CountedList {
  std::vector<Members::Member> members;
  std::optional<Node> extra;
  Node separator{};
  uint32_t min = 0;
  uint32_t max = unbounded;
};

class Compiler {
 public:
  Compiler(const Expressions& expressions, Network& network)
      : expressions_(expressions),
        network_(network),
        assembler_(network),
        uses_(expressions.size()),
        rules_(expressions.size(), no_rule) {}

  void run(Node root) {
    count_uses(root);
    rule_for(root);
    while (!unwritten_.empty()) {
      const Node node = unwritten_.back();
      unwritten_.pop_back();
      const Address entry = write(node, Network::finish);
      network_.rules[rules_[static_cast<size_t>(node)]] = entry;
    }
  }

 private:
  // Every cycle has a node that is used twice. It becomes a rule, so writing the others in place comes to an end.
  void count_uses(Node root) {
    for (std::vector<Node> pending{root}; !pending.empty();) {
      const Node node = pending.back();
      pending.pop_back();
      if (uses_[static_cast<size_t>(node)]++ > 0) continue;
      for (const Node child : children_of(expressions_[node])) pending.push_back(child);
      if (const auto* list = std::get_if<Members>(&expressions_[node])) pending.push_back(list->separator);
    }
  }

  uint32_t rule_for(Node node) {
    uint32_t& rule = rules_[static_cast<size_t>(node)];
    if (rule == no_rule) {
      rule = static_cast<uint32_t>(network_.rules.size());
      network_.rules.push_back(Network::finish);
      unwritten_.push_back(node);
    }
    return rule;
  }

  static bool counts(const Repeat& repeat) { return repeat.min > 1 || (repeat.max > 1 && repeat.max != unbounded); }

  // Whatever uses the registers needs a call of its own.
  bool needs_rule(Node node) const {
    const Expression& expression = expressions_[node];
    if (const auto* literal = std::get_if<Literal>(&expression);
        literal && literal->bytes.size() <= max_copied_literal) {
      return false;
    }
    if (uses_[static_cast<size_t>(node)] > 1 || depth_ == max_inline_depth) return true;
    if (const auto* repeat = std::get_if<Repeat>(&expression)) return counts(*repeat);
    if (const auto* text = std::get_if<Text>(&expression)) {
      return text->language.min() > 0 || text->language.max() != unbounded;
    }
    return std::holds_alternative<Members>(expression);
  }

  Address use(Node node, Address next) {
    if (!needs_rule(node)) return write(node, next);
    if (next == Network::finish) return assembler_.add({Operation::enter, rule_for(node)});
    const Operation call = expressions_.is_nullable(node) ? Operation::call_or_skip : Operation::call;
    return assembler_.add({call, rule_for(node), 0, next});
  }

  Address write(Node node, Address next) {
    ++depth_;
    const Address entry =
        std::visit([&](const auto& expression) { return write(expression, next); }, expressions_[node]);
    --depth_;
    return entry;
  }

  Address write(const Literal& literal, Address next) { return assembler_.literal(literal.bytes, next); }
  Address write(const Text& text, Address next) { return assembler_.text(text, next); }
  Address write(const Reference& reference, Address next) { return use(*reference.target, next); }

  Address write(const OneCharacter& one, Address next) {
    return assembler_.character(one.characters, Spelling::plain, next);
  }

  Address write(const OneToken& one, Address next) {
    network_.highest_token = std::max(network_.highest_token, one.token);
    return assembler_.add(
        {one.negated ? Operation::other_token : Operation::token, static_cast<uint32_t>(one.token), 0, next});
  }

  Address write(const Sequence& sequence, Address next) {
    for (size_t part = sequence.parts.size(); part-- > 0;) next = use(sequence.parts[part], next);
    return next;
  }

  Address write(const Choice& choice, Address next) {
    std::vector<Address> entries;
    for (const Node alternative : choice.alternatives) {
      if (expressions_.is_possible(alternative)) entries.push_back(use(alternative, next));
    }
    return assembler_.fork(entries);
  }

  Address write(const Repeat& repeat, Address next) {
    if (repeat.max == 0 || !expressions_.is_possible(repeat.body)) return next;
    if (repeat.max == 1) {
      const Address body = use(repeat.body, next);
      return repeat.min == 1 ? body : assembler_.fork({body, next});
    }
    const bool counted = counts(repeat);
    // Empty rounds make up for any minimum, and are not counted: there could be millions of them at each position.
    const bool skips_empty = counted && expressions_.is_nullable(repeat.body);
    const uint32_t min = counted && !skips_empty ? repeat.min : 0;
    const Address head = assembler_.reserve_fork();
    const Address again = assembler_.increment(min, repeat.max, head);
    const Address body =
        skips_empty ? assembler_.add({Operation::call, rule_for(repeat.body), 0, again}) : use(repeat.body, again);
    std::vector<Address> targets{assembler_.guard_room(repeat.max, body), assembler_.guard(min, unbounded, next)};
    assembler_.promise({single_characters(repeat.body), repeat.max, min, head}, targets);
    assembler_.fill_fork(head, targets);
    return !counted && repeat.min == 1 ? body : head;
  }

  // Characters that the node matches on their own. It looks only so far, and so may miss some.
  CharacterSet single_characters(Node root) const {
    std::vector<CharacterSet::Range> found;
    std::vector<Node> nodes{root};
    for (size_t index = 0; index < nodes.size(); ++index) {
      const Expression& expression = expressions_[nodes[index]];
      const size_t room = max_searched_nodes - nodes.size();
      if (const auto* one = std::get_if<OneCharacter>(&expression)) {
        const auto ranges = one->characters.ranges();
        if (found.size() + ranges.size() <= max_found_ranges) found.insert(found.end(), ranges.begin(), ranges.end());
      } else if (const auto* literal = std::get_if<Literal>(&expression); literal && literal->bytes.size() == 1) {
        const auto byte = static_cast<uint8_t>(literal->bytes[0]);
        if (byte < 0x80) found.push_back({byte, byte});
      } else if (const auto* choice = std::get_if<Choice>(&expression)) {
        std::copy_n(choice->alternatives.begin(), std::min(room, choice->alternatives.size()), back_inserter(nodes));
      } else if (const auto* reference = std::get_if<Reference>(&expression); reference && room > 0) {
        nodes.push_back(*reference->target);
      }
    }
    return CharacterSet(std::move(found));
  }

  Address write(const Members& members, Address next) {
    CountedList list{.separator = members.separator};
    uint32_t required = 0;
    for (const Members::Member& member : members.members) {
      if (expressions_.is_possible(member.node)) list.members.push_back(member);
      required += member.required;
    }
    if (members.extra && expressions_.is_possible(*members.extra)) list.extra = members.extra;
    list.min = std::max(members.min, required) - required;
    if (members.max != unbounded) list.max = members.max - required;

    const Address leave = assembler_.guard(list.min, unbounded, next);
    const bool any_order = members.any_order && list.members.size() <= Members::max_in_any_order;
    const Address first = any_order ? write_in_any_order(list, leave) : write_in_order(list, leave);
    return required == 0 ? assembler_.fork({first, leave}) : first;
  }

  Address write_member(const CountedList& list, Members::Member member, Address next) {
    if (member.required) return use(member.node, next);
    return assembler_.guard_room(list.max, use(member.node, assembler_.increment(list.min, list.max, next)));
  }

  Address write_in_any_order(const CountedList& list, Address leave) {
    const Address after = assembler_.reserve_fork();
    uint64_t all = 0;
    uint64_t required = 0;
    std::vector<Address> entries;
    for (const Members::Member& member : list.members) {
      const uint64_t bit = uint64_t{1} << entries.size();
      all |= bit;
      if (member.required) required |= bit;
      entries.push_back(assembler_.test_members(Operation::claim, bit, write_member(list, member, after)));
    }
    if (list.extra) entries.push_back(write_member(list, {*list.extra}, after));
    const Address pick = assembler_.fork(entries);
    const Address more = use(list.separator, pick);
    const Address if_any_left = list.extra ? more : assembler_.test_members(Operation::lacks_some, all, more);
    assembler_.fill_fork(after, {assembler_.test_members(Operation::has_all, required, leave),
                                 assembler_.test_members(Operation::lacks_some, required, more),
                                 assembler_.guard_room(list.max, if_any_left)});
    return pick;
  }

  Address write_in_order(const CountedList& list, Address leave) {
    const auto leave_or_go_on = [&](Address member) {
      return std::vector{leave, assembler_.guard_room(list.max, use(list.separator, member))};
    };
    Address pick = assembler_.fork({});  // reads this member or a later one
    Address after = leave;               // follows the member before it
    if (list.extra) {
      after = assembler_.reserve_fork();
      pick = write_member(list, {*list.extra}, after);
      assembler_.fill_fork(after, leave_or_go_on(pick));
    }
    uint32_t needed = list.extra ? 0 : list.min;  // the count below which the later members are too few
    bool required_follows = false;
    for (size_t index = list.members.size(); index-- > 0;) {
      const Members::Member member = list.members[index];
      const Address take = write_member(list, member, after);
      pick = member.required ? take : assembler_.fork({take, assembler_.guard(needed, unbounded, pick)});
      if (!member.required && needed > 0) --needed;
      required_follows |= member.required;
      after = required_follows ? use(list.separator, pick) : assembler_.fork(leave_or_go_on(pick));
    }
    return pick;
  }

  const Expressions& expressions_;
  Network& network_;
  Assembler assembler_;
  std::vector<uint32_t> uses_;   // of each node
  std::vector<uint32_t> rules_;  // of each node
  std::vector<Node> unwritten_;
  int depth_ = 0;
};

}  // namespace

Network compile(const Expressions& expressions, Node root) {
  Network network;
  network.relaxed = expressions.relaxed;
  Compiler(expressions, network).run(root);
  return network;
}

}  // namespace benthic::grammar
