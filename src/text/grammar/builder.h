#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbers.h"
#include "text/grammar/grammar.h"

namespace benthic {

namespace grammar {
class Expressions;
enum class Node : uint32_t {};
}  // namespace grammar

// Composes a Grammar from expressions over bytes and single tokens. Parts may overlap or be ambiguous: every way to
// read the text so far is followed. A Node belongs to the builder that made it, and may be used any number of times.
class GrammarBuilder {
 public:
  using Node = grammar::Node;
  static constexpr uint32_t unbounded = UINT32_MAX;

  // Each property is written as: before_name NAME after_name VALUE after_value.
  struct Tags {
    Node before_name;
    Node after_name;
    Node after_value;
    std::string ender;  // no string that is written bare holds this
  };

  GrammarBuilder();
  ~GrammarBuilder();

  Node literal(std::string_view bytes);
  // That very token, and not its text. Nothing else matches a control token. A marker such as </think> is also text.
  Node token(Token token);
  Node sequence(std::vector<Node> parts);
  Node choice(std::vector<Node> alternatives);
  Node repeat(Node body, uint32_t min = 0, uint32_t max = unbounded);
  Node optional(Node body) { return repeat(body, 0, 1); }

  // A text that the regular expression matches as a whole.
  Node regex(std::string_view pattern);
  // The rule `root` of a GBNF grammar.
  Node gbnf(std::string_view source, const Tokenizer* tokenizer = nullptr, std::string_view name = "the grammar");

  // A JSON value that is valid for the part of `schema` at the JSON pointer, with no white space around it.
  Node json(std::string_view schema, const SchemaOptions& options = {}, std::string_view pointer = "");
  // The same, but only objects: a tool's arguments.
  Node json_object(std::string_view schema, const SchemaOptions& options = {});
  // The properties of such an object as XML calls write them: a string is bare, with no quotes or escapes, and any
  // other value is JSON. Names that the schema does not list are made of letters, digits, '_', '-' and '.'.
  Node tagged_object(std::string_view schema, const SchemaOptions& options, const Tags& tags);

  // May be called more than once.
  Grammar build(Node root) const;

 private:
  std::unique_ptr<grammar::Expressions> expressions_;
};

}  // namespace benthic
