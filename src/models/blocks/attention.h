#pragma once

#include "models/loader.h"
#include "models/step.h"

namespace benthic {

struct AttentionOptions {
  RopePairs pairs = RopePairs::halves;
  bool needs_biases = false;  // on Q, K and V; otherwise they are used if the file has them
  bool qk_norms = false;
  // Each head's query is followed by a gate, whose sigmoid multiplies the head's result. Needs qk_norms.
  bool output_gate = false;
  int window = 0;
  float scale = 0;  // 0 means 1 / sqrt(head size)
  // Sparse layers only, as in KvShape.
  int block_tokens = 0;
  int index_size = 0;
};

// Grouped-query attention, in two halves: between them the last layer may call Step::skip_to_outputs().
class SelfAttention {
 public:
  struct Queries {
    Rows values;
    Rows gated;  // with an output gate: the projection, each head's raw query and then its gate
  };

  SelfAttention(Loader& load, int layer, const AttentionOptions& options);

  // Projects, normalises and rotates, and stores the keys and values.
  Queries remember(Step& step, Rows in, Rows angles) const;
  // Attends, and projects into new rows of [tokens, hidden].
  Rows recall(Step& step, const Queries& queries, Rows selection = {}) const;

  const KvStore& store() const { return store_; }

 private:
  Dimensions size_;
  AttentionOptions options_;
  const Matrix* query_;
  const Matrix* key_;
  const Matrix* value_;
  const Matrix* output_;
  Rows biases_;       // of Q, K and V side by side; may be absent
  Rows output_bias_;  // may be absent
  Rows norms_;        // a weight for each value of Q and K side by side; may be absent
  KvStore store_;
};

}  // namespace benthic
