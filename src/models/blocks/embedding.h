#pragma once

#include "models/loader.h"
#include "models/step.h"

namespace benthic {

// The token embeddings. They stay in the file, and a step's rows are gathered on the host.
// In an embedded span, the first `hidden` values of each row take their place.
class Embedding {
 public:
  explicit Embedding(Loader& load, float scale = 1);

  // New rows of [tokens, hidden].
  Rows operator()(Step& step) const;
  // Adds to the output of `layer` what the embedded spans hold for it, if it is a deepstack layer.
  void add_deepstack(Step& step, int layer, Rows residual) const;

 private:
  Tensor table_;
  float scale_;  // of the table alone
  int deepstack_layers_;
};

}  // namespace benthic
