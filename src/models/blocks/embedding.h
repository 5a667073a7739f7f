#pragma once

#include "models/loader.h"
#include "models/step.h"

namespace benthic {

// The token embeddings. They stay in the file, and a step's rows are gathered on the host.
class Embedding {
 public:
  explicit Embedding(Loader& load, float scale = 1);

  // New rows of [tokens, hidden].
  Rows operator()(Step& step) const;

 private:
  Tensor table_;
  float scale_;
};

}  // namespace benthic
