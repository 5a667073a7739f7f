#pragma once

#include "text/grammar/schema/shape.h"

namespace benthic::grammar {

// Narrows a shape that lists no values, so that what is written for it satisfies neither a `not` nor a second branch of
// a oneOf. Where that can be neither proved nor arranged, the keyword is relaxed.
void enforce_exclusions(Document& document, Shapes& shapes, Shape& shape);

}  // namespace benthic::grammar
