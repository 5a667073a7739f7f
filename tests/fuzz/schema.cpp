// A JSON Schema.

#include "fuzz/support/walk.h"
#include "text/grammar/builder.h"
#include "text/grammar/validator.h"
#include "text/jinja/json.h"

namespace benthic::fuzz {
namespace {

void try_as_tags(std::string_view schema, uint64_t seed) {
  GrammarBuilder builder;
  const GrammarBuilder::Tags tags{builder.literal("<p="), builder.literal(">"), builder.literal("</p>"), "</p>"};
  walk(builder.build(builder.tagged_object(schema, {.any_order = true}, tags)), seed);
}

void try_as_json(std::string_view schema, uint64_t seed) {
  const Grammar grammar =
      Grammar::from_json_schema(schema, {.any_order = seed % 2 == 0, .fixed_spacing = seed % 3 != 0});
  const std::optional<std::string> text = walk(grammar, seed);
  if (!text) return;
  require(succeeds([&] { jinja::parse_json(*text); }), "a schema's grammar gives JSON, unlike " + *text);
  if (!text->starts_with('{') || !grammar.relaxed().empty()) return;
  require(ObjectValidator(schema).problem(*text).empty(), "the validator accepts what the grammar gives: " + *text);
}

}  // namespace

void try_input(std::string_view input) {
  const uint64_t seed = seed_of(input);
  succeeds([&] { (seed % 5 == 0 ? try_as_tags : try_as_json)(input, seed); });
}

}  // namespace benthic::fuzz
