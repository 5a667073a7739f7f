#pragma once

#include <string_view>

#include "text/grammar/expressions.h"
#include "text/grammar/schema/schema.h"

namespace benthic::grammar {

// How values are punctuated and spaced: as JSON, or between the tags of an XML call.
class Notation {
 public:
  using Tags = GrammarBuilder::Tags;

  Notation(Expressions& expressions, bool fixed_spacing);

  Node comma() const { return comma_; }
  // The items are at least one, with commas between them.
  Node enclosed(std::string_view open, Node items, bool may_be_empty, std::string_view close);
  Node quoted(std::string_view text);
  Node property(Node name, Node value);
  Node tagged_property(const Tags& tags, Node name, Node value);

  Node json_value(const Json& value);
  Node bare_value(const Json& value, const Tags& tags);
  Node tagged_value(const Json& object, const Tags& tags);
  // Any value of the types null and boolean that are given.
  Node keywords(Types types, bool bare);

 private:
  Expressions& expressions_;
  bool fixed_spacing_;
  Node gap_;  // may stand inside brackets
  Node comma_;
};

}  // namespace benthic::grammar
