#pragma once

#include "text/grammar/schema/document.h"

namespace benthic::grammar {

bool is_schema(const Json& value);

// Fills a Schema in from its source. Annotations and unknown keywords are ignored, as the standard asks.
void read_keywords(Document& document, Schema& schema);

}  // namespace benthic::grammar
