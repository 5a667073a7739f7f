#pragma once

#include "compute/cpu/context.h"

namespace benthic::cpu {

// Attention over each token's chosen blocks and its unfinished one. Spans are cut by rank in that list, computed apart
// and folded in order, so it makes no difference which thread takes which.
class SparseAttention {
 public:
  explicit SparseAttention(Context& context) : context_(context), thread_blocks_(context.pool.size()) {}

  void attend(const Attention& op);

 private:
  // The work of one token against one KV head.
  struct Piece {
    int row;
    int kv_head;
    int heads;
    int chosen;  // blocks
    int keys;
    int spans;
    size_t head_stride;  // of its partials
  };

  Piece piece_at(const Attention& op, int index) const;
  void attend_spans(const Attention& op, const Piece& piece, int first_span, int end_span, float* partials, int thread);
  void finish(const Attention& op, const Piece& piece, int head, const float* partials) const;

  Context& context_;
  std::vector<Scratch> thread_blocks_;
  Scratch partials_;
};

}  // namespace benthic::cpu
