#pragma once

#include "text/grammar/expressions.h"
#include "text/grammar/network.h"

namespace benthic::grammar {

// The expressions are settled, and the root is possible. Parts that are not possible are left out.
Network compile(const Expressions& expressions, Node root);

}  // namespace benthic::grammar
