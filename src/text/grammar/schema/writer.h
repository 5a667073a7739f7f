#pragma once

#include <string_view>

#include "text/grammar/expressions.h"

// JSON Schema to expressions; see GrammarBuilder.
namespace benthic::grammar {

Node add_json_value(Expressions& expressions, std::string_view schema, const SchemaOptions& options,
                    std::string_view pointer);
// As JSON if `tags` is null.
Node add_object(Expressions& expressions, std::string_view schema, const SchemaOptions& options,
                const GrammarBuilder::Tags* tags);

}  // namespace benthic::grammar
