#include "models/blocks/sparse_attention.h"

#include <fmt/core.h>

namespace benthic {
namespace {

int read_budget(const Loader& load, int block_tokens) {
  constexpr int kLargestBudget = 1 << 20;
  const int tokens = read_count(load.settings(), "attention.indexer.top_k", kLargestBudget);
  if (tokens % block_tokens != 0) {
    load.inconsistent(fmt::format("attention.indexer.top_k is {}, which attention.compress_ratios' {} does not divide",
                                  tokens, block_tokens));
  }
  return tokens / block_tokens;
}

}  // namespace

SparseAttention::SparseAttention(Loader& load, int layer, const Rope& rope, int block_tokens)
    : block_tokens_(block_tokens),
      budget_(read_budget(load, block_tokens)),
      index_heads_(read_count(load.settings(), "attention.indexer.head_count", kMostHeads)),
      index_size_(read_count(load.settings(), "attention.indexer.key_length", kLargestHead)),
      epsilon_(load.dimensions().epsilon),
      index_(load.dimensions().hidden),
      query_norm_(load, layer_tensor(layer, "indexer.q_norm.weight"), index_size_),
      key_norm_weight_(load.vector(layer_tensor(layer, "indexer.k_norm.weight"), index_size_)),
      unpooled_keys_(load.add_state(sizeof(float) * (block_tokens - 1) * index_size_)),
      attention_(load, layer,
                 {.qk_norms = true, .output_gate = true, .block_tokens = block_tokens, .index_size = index_size_}) {
  if (rope.rotated() > index_size_) {
    load.inconsistent(fmt::format("rope.dimension_count is {}, more than attention.indexer.key_length, {}",
                                  rope.rotated(), index_size_));
  }
  index_.add(load, {layer_tensor(layer, "indexer.q_proj.weight"), index_heads_ * index_size_});
  index_.add(load, {layer_tensor(layer, "indexer.k_proj.weight"), index_size_});
}

Rows SparseAttention::select(Step& step, Rows in, const Rope& rope, Rows angles) const {
  Backend& backend = step.backend();
  const Rows selection = step.rows(budget_);
  const Step::Scope scope(step);

  const KvStore store = step.bind(attention_.store());
  const Rows projected = index_(step, in);
  backend.store_index_keys({
      .raw_keys = projected.columns(index_heads_ * index_size_, index_size_),
      .norm_weight = key_norm_weight_,
      .epsilon = epsilon_,
      .angles = rope.angles(step, 1 - block_tokens_),
      .history = step.bind(unpooled_keys_),
      .store = store,
  });
  const Rows queries = query_norm_.in_place(step, projected.columns(0, index_heads_ * index_size_));
  backend.rope(queries, index_size_, angles, RopePairs::halves);
  backend.select_blocks(queries, store, selection);
  return selection;
}

Rows SparseAttention::operator()(Step& step, Rows in, const Rope& rope, Rows angles) const {
  const Rows selection = select(step, in, rope, angles);
  return attention_.recall(step, attention_.remember(step, in, angles), selection);
}

}  // namespace benthic
