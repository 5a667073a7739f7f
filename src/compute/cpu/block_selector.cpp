#include "compute/cpu/block_selector.h"

#include <numeric>

#include "compute/cpu/sparse_pages.h"

namespace benthic::cpu {
namespace {

constexpr int kBatchTokens = 12;
// Batches whose scores are held at once. A batch's take 3 MB at a depth of 262,144.
constexpr int kMostBatches = 8;
constexpr int kLeastTaskPages = 8;

int complete_blocks(int index) { return (index + 1) / kBlockTokens; }

}  // namespace

void BlockSelector::select(const Rows& queries, const KvStore& store, const Rows& selection) {
  batches_.clear();
  for (const Step::Sequence& run : context_.step.runs()) {
    int token = 0;
    for (; token < run.count && complete_blocks(run.start + token) <= selection.width; ++token) {
      auto* chosen = reinterpret_cast<int32_t*>(row_of(selection, run.first_row + token));
      std::iota(chosen, chosen + complete_blocks(run.start + token), 0);
    }
    for (; token < run.count; token += kBatchTokens) {
      const int tokens = std::min(kBatchTokens, run.count - token);
      const int blocks = complete_blocks(run.start + token + tokens - 1);
      batches_.push_back({run.first_row + token, tokens, divide_up(blocks, kPageBlocks)});
    }
  }
  const size_t at_once = std::clamp(context_.pool.size() / 2, 1, kMostBatches);
  for (size_t first = 0; first < batches_.size(); first += at_once) {
    select_for(std::span(batches_).subspan(first, std::min(at_once, batches_.size() - first)), queries, store,
               selection);
  }
}

void BlockSelector::select_for(std::span<const Batch> batches, const Rows& queries, const KvStore& store,
                               const Rows& selection) {
  const Step& step = context_.step;
  const int size = store.shape.index_size;
  const int heads = queries.width / size;
  const int count = static_cast<int>(batches.size());
  const int most_pages = std::ranges::max(batches, {}, &Batch::pages).pages;
  // One more cache line keeps the rows of scores out of each other's cache sets.
  const size_t score_stride = static_cast<size_t>(most_pages) * kPageBlocks + 16;
  float* scores = scores_.take<float>(score_stride * kBatchTokens * count);
  const size_t query_stride = size_t{kBatchTokens} * queries.width;
  float* transposed = queries_.take<float>(query_stride * count);
  for (int index = 0; index < count; ++index) {
    const int columns = batches[index].tokens * heads;
    for (int column = 0; column < columns; ++column) {
      const float* from = row_of(queries, batches[index].first_row + column / heads) + column % heads * size;
      float* to = transposed + index * query_stride + column;
      for (int channel = 0; channel < size; ++channel) to[channel * columns] = from[channel];
    }
  }

  const int task_pages = std::max(kLeastTaskPages, divide_up(most_pages * count, 16 * context_.pool.size()));
  context_.pool.run(divide_up(most_pages, task_pages) * count, [&](int task, int /*thread*/) {
    const int index = task % count;
    const Batch& batch = batches[index];
    const int first_page = task / count * task_pages;
    context_.kernels.sparse.score_blocks({
        .index_size = size,
        .heads = heads,
        .tokens = batch.tokens,
        .queries = transposed + index * query_stride,
        .keys = index_keys_of(store, 0),
        .page_bytes = store.page_bytes,
        .pages = step.pages(step.run_of(batch.first_row), store.group),
        .first_page = first_page,
        .end_page = std::min(first_page + task_pages, batch.pages),
        .scores = scores + index * kBatchTokens * score_stride,
        .score_stride = score_stride,
    });
  });

  const int most_tokens = std::ranges::max(batches, {}, &Batch::tokens).tokens;
  context_.pool.run(count * most_tokens, [&](int task, int thread) {
    const int index = task / most_tokens;
    const int token = task % most_tokens;
    if (token >= batches[index].tokens) return;
    const int row = batches[index].first_row + token;
    best_[thread].choose(
        std::span(scores + (index * kBatchTokens + token) * score_stride, complete_blocks(step.index_of(row))),
        std::span(reinterpret_cast<int32_t*>(row_of(selection, row)), selection.width));
  });
}

}  // namespace benthic::cpu
