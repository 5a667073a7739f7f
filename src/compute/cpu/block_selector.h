#pragma once

#include <vector>

#include "compute/cpu/best_blocks.h"
#include "compute/cpu/context.h"

namespace benthic::cpu {

// Backend::select_blocks. This is the only work of a sparse layer that grows with the depth, so several tokens share
// each pass over the index keys.
class BlockSelector {
 public:
  explicit BlockSelector(Context& context) : context_(context), best_(context.pool.size()) {}

  void select(const Rows& queries, const KvStore& store, const Rows& selection);

 private:
  // Consecutive tokens of one run.
  struct Batch {
    int first_row;
    int tokens;
    int pages;
  };

  void select_for(std::span<const Batch> batches, const Rows& queries, const KvStore& store, const Rows& selection);

  Context& context_;
  std::vector<BestBlocks> best_;  // for each thread
  std::vector<Batch> batches_;
  Scratch queries_;
  Scratch scores_;
};

}  // namespace benthic::cpu
