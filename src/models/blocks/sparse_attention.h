#pragma once

#include "models/blocks/attention.h"
#include "models/blocks/norm.h"
#include "models/blocks/projections.h"
#include "models/blocks/rope.h"

namespace benthic {

// Gated attention in which a small indexer picks the blocks of tokens that each query reads.
class SparseAttention {
 public:
  SparseAttention(Loader& load, int layer, const Rope& rope, int block_tokens);

  // Into new rows of [tokens, hidden]. `angles` are the step's, from `rope`.
  Rows operator()(Step& step, Rows in, const Rope& rope, Rows angles) const;

 private:
  // Stores the index keys, and gives each token's blocks.
  Rows select(Step& step, Rows in, const Rope& rope, Rows angles) const;

  int block_tokens_;
  int budget_;  // in blocks
  int index_heads_;
  int index_size_;
  float epsilon_;
  Projections index_;  // queries, then the key
  RmsNorm query_norm_;
  Rows key_norm_weight_;
  StateStore unpooled_keys_;
  SelfAttention attention_;
};

}  // namespace benthic
