#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/numbers.h"

namespace benthic {

// Narrows the tokens that a reply may go on with. An exception from it ends its request alone.
class Constraint {
 public:
  virtual ~Constraint() = default;

  // Bit t % 64 of word t / 64 is set if the token t may come next, stop tokens included. Tokens past the end may not.
  // Empty leaves every token free. Valid until the next call of any method.
  virtual std::span<const uint64_t> allowed() = 0;
  // Each token that joins the reply, before Request::on_token hears of it.
  virtual void accept(Token token) = 0;
  // Up to `limit` tokens that spell what has to come next. They are verified in one batch, as a draft, so they change
  // the speed and never the output.
  virtual std::vector<Token> expected(int limit) = 0;
};

}  // namespace benthic
