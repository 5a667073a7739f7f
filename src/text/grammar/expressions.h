#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/numbers.h"
#include "text/grammar/automaton.h"
#include "text/grammar/builder.h"
#include "text/grammar/character_set.h"

namespace benthic::grammar {

enum class Spelling {
  plain,   // UTF-8
  quoted,  // a JSON string
};

struct Literal {
  std::string bytes;
};

struct OneToken {
  Token token = 0;
  bool negated = false;  // any other token that is text
};

struct OneCharacter {
  CharacterSet characters;
};

struct Text {
  Language language;
  Spelling spelling = Spelling::plain;
};

struct Sequence {
  std::vector<Node> parts;
};

struct Choice {
  std::vector<Node> alternatives;
};

struct Repeat {
  Node body{};
  uint32_t min = 0;
  uint32_t max = unbounded;
};

// The only expression that can point to a later one, and so make a cycle.
struct Reference {
  std::optional<Node> target;
};

// A list in which each member occurs at most once. No member may match the empty text.
struct Members {
  // Longer lists keep their order.
  static constexpr size_t max_in_any_order = 64;

  struct Member {
    Node node{};
    bool required = false;
  };

  std::vector<Member> members;
  std::optional<Node> extra;  // may occur any number of times; last, if the order is fixed
  Node separator{};
  bool any_order = false;
  uint32_t min = 0;  // of the whole list's length
  uint32_t max = unbounded;
};

using Expression = std::variant<Literal, OneToken, OneCharacter, Text, Sequence, Choice, Repeat, Reference, Members>;

std::vector<Node> children_of(const Expression& expression);

// The graph of expressions that GBNF, JSON Schema and GrammarBuilder all write to.
class Expressions {
 public:
  Node add(Expression expression);
  Node literal(std::string_view bytes) { return add(Literal{std::string(bytes)}); }
  Node sequence(std::vector<Node> parts);
  Node choice(std::vector<Node> alternatives);
  Node repeat(Node body, uint32_t min, uint32_t max) { return add(Repeat{body, min, max}); }
  Node optional(Node body) { return repeat(body, 0, 1); }
  Node nothing() { return choice({}); }
  Node declare() { return add(Reference{}); }
  void define(Node declared, Node target);

  size_t size() const { return entries_.size(); }
  const Expression& operator[](Node node) const { return entry(node).expression; }

  // Works out the two facts below for the nodes added since the last call. No reference among them is defined later.
  void settle();
  // Some text matches.
  bool is_possible(Node node) const { return entry(node).possible; }
  // The empty text matches.
  bool is_nullable(Node node) const { return entry(node).nullable; }

  // What a schema asked for in vain; see Grammar::relaxed().
  std::vector<std::string> relaxed;

 private:
  struct Entry {
    Expression expression;
    bool possible = false;
    bool nullable = false;
  };

  const Entry& entry(Node node) const { return entries_.at(static_cast<size_t>(node)); }

  std::vector<Entry> entries_;
  size_t settled_ = 0;
};

}  // namespace benthic::grammar
