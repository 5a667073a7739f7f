#include "text/grammar/schema/notation.h"

#include <nlohmann/json.hpp>
#include <utility>

namespace benthic::grammar {
namespace {

constexpr uint32_t max_indentation = 40;

// Nothing, a space, or a new line and its indentation: what printers of JSON write, and too little to get lost in.
Node add_gap(Expressions& expressions) {
  const Node indentation =
      expressions.repeat(expressions.add(OneCharacter{CharacterSet::of(" \t")}), 0, max_indentation);
  const Node line = expressions.sequence({expressions.literal("\n"), indentation});
  return expressions.optional(expressions.choice({expressions.literal(" "), line}));
}

}  // namespace

Notation::Notation(Expressions& expressions, bool fixed_spacing)
    : expressions_(expressions),
      fixed_spacing_(fixed_spacing),
      gap_(fixed_spacing ? expressions.literal("") : add_gap(expressions)),
      comma_(fixed_spacing ? expressions.literal(", ") : expressions.sequence({expressions.literal(","), gap_})) {}

Node Notation::enclosed(std::string_view open, Node items, bool may_be_empty, std::string_view close) {
  const Node filled = expressions_.sequence({items, gap_});
  const Node inside = may_be_empty ? expressions_.optional(filled) : filled;
  return expressions_.sequence({expressions_.literal(open), gap_, inside, expressions_.literal(close)});
}

Node Notation::quoted(std::string_view text) { return expressions_.literal(Json(text).dump()); }

Node Notation::property(Node name, Node value) {
  const Node space = expressions_.literal(" ");
  return expressions_.sequence(
      {name, expressions_.literal(":"), fixed_spacing_ ? space : expressions_.optional(space), value});
}

Node Notation::tagged_property(const Tags& tags, Node name, Node value) {
  return expressions_.sequence({tags.before_name, name, tags.after_name, value, tags.after_value});
}

Node Notation::json_value(const Json& value) {
  if (!value.is_structured()) return expressions_.literal(value.dump());
  std::vector<Node> parts;
  for (const auto& entry : value.items()) {
    if (!parts.empty()) parts.push_back(comma_);
    const Node inner = json_value(entry.value());
    parts.push_back(value.is_array() ? inner : property(quoted(entry.key()), inner));
  }
  const Node items = value.empty() ? expressions_.nothing() : expressions_.sequence(std::move(parts));
  return value.is_array() ? enclosed("[", items, value.empty(), "]") : enclosed("{", items, value.empty(), "}");
}

Node Notation::bare_value(const Json& value, const Tags& tags) {
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    return tags.ender.empty() || text.find(tags.ender) == std::string::npos ? expressions_.literal(text)
                                                                            : expressions_.nothing();
  }
  if (!value.is_null() && !value.is_boolean()) return json_value(value);
  // Templates print these as Python does, so models have learnt to.
  return expressions_.choice({json_value(value), expressions_.literal(value.is_null() ? "None"
                                                                      : value == true ? "True"
                                                                                      : "False")});
}

Node Notation::tagged_value(const Json& object, const Tags& tags) {
  std::vector<Node> parts;
  for (const auto& entry : object.items()) {
    parts.push_back(tagged_property(tags, expressions_.literal(entry.key()), bare_value(entry.value(), tags)));
  }
  return expressions_.sequence(std::move(parts));
}

Node Notation::keywords(Types types, bool bare) {
  std::vector<Node> spellings;
  const auto add = [&](const Json& value) { spellings.push_back(bare ? bare_value(value, {}) : json_value(value)); };
  if ((types & type::null) != 0) add(nullptr);
  if ((types & type::boolean) != 0) {
    add(true);
    add(false);
  }
  return expressions_.choice(std::move(spellings));
}

}  // namespace benthic::grammar
