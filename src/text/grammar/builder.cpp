#include "text/grammar/builder.h"

#include <utility>

#include "base/error.h"
#include "text/grammar/compiler.h"
#include "text/grammar/expressions.h"
#include "text/grammar/gbnf.h"
#include "text/grammar/regex.h"
#include "text/grammar/schema/writer.h"

namespace benthic {

using grammar::Node;

Grammar Grammar::from_gbnf(std::string_view source, const Tokenizer* tokenizer, std::string_view name) {
  GrammarBuilder builder;
  return builder.build(builder.gbnf(source, tokenizer, name));
}

Grammar Grammar::from_json_schema(std::string_view schema, const SchemaOptions& options) {
  GrammarBuilder builder;
  return builder.build(builder.json(schema, options));
}

std::span<const std::string> Grammar::relaxed() const { return network_->relaxed; }

GrammarBuilder::GrammarBuilder() : expressions_(std::make_unique<grammar::Expressions>()) {}

GrammarBuilder::~GrammarBuilder() = default;

Node GrammarBuilder::literal(std::string_view bytes) { return expressions_->literal(bytes); }

Node GrammarBuilder::token(Token token) {
  if (token < 0) fail(ErrorKind::invalid_argument, "{} is not a token", token);
  return expressions_->add(grammar::OneToken{token});
}

Node GrammarBuilder::sequence(std::vector<Node> parts) { return expressions_->sequence(std::move(parts)); }

Node GrammarBuilder::choice(std::vector<Node> alternatives) { return expressions_->choice(std::move(alternatives)); }

Node GrammarBuilder::repeat(Node body, uint32_t min, uint32_t max) { return expressions_->repeat(body, min, max); }

Node GrammarBuilder::regex(std::string_view pattern) {
  try {
    return expressions_->add(grammar::Text{grammar::regex_matching(pattern)});
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "the regular expression cannot be used: {}", error.what());
  }
}

Node GrammarBuilder::gbnf(std::string_view source, const Tokenizer* tokenizer, std::string_view name) {
  return grammar::add_gbnf(*expressions_, source, tokenizer, name);
}

Node GrammarBuilder::json(std::string_view schema, const SchemaOptions& options, std::string_view pointer) {
  return grammar::add_json_value(*expressions_, schema, options, pointer);
}

Node GrammarBuilder::json_object(std::string_view schema, const SchemaOptions& options) {
  return grammar::add_object(*expressions_, schema, options, nullptr);
}

Node GrammarBuilder::tagged_object(std::string_view schema, const SchemaOptions& options, const Tags& tags) {
  return grammar::add_object(*expressions_, schema, options, &tags);
}

Grammar GrammarBuilder::build(Node root) const {
  expressions_->settle();
  if (!expressions_->is_possible(root)) fail(ErrorKind::invalid_argument, "no text matches the grammar");
  return Grammar(std::make_shared<const grammar::Network>(grammar::compile(*expressions_, root)));
}

}  // namespace benthic
