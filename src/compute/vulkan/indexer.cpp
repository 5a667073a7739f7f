#include "compute/vulkan/indexer.h"

#include <algorithm>

#include "compute/kv_shapes.h"
#include "compute/vulkan/pages.h"

namespace benthic::vulkan {
namespace {

// The scores that are held at once, unless one token has more.
constexpr int64_t kRoundScores = int64_t{8} << 20;
// That a thread of shaders/select_blocks.comp reads.
constexpr int kScoresAtOnce = 16;

// Some tokens of one run.
struct Slice {
  size_t run;
  int first_row;
  int start;
  int count;
  int blocks;  // that its last token sees; 0 if it takes them all
  int64_t first_score;
};

// Slices whose scores fit in one round stand together.
std::vector<std::vector<Slice>> cut_into_rounds(std::span<const CurrentRun> runs, int budget, int64_t& most_scores) {
  std::vector<std::vector<Slice>> rounds(1);
  int64_t scores = 0;
  for (size_t index = 0; index < runs.size(); ++index) {
    const CurrentRun& run = runs[index];
    const int most_blocks = round_up((run.start + run.count) / kSparseBlockTokens + 1, kScoresAtOnce);
    const auto tokens = static_cast<int>(std::max<int64_t>(kRoundScores / most_blocks, 1));
    for (int done = 0; done < run.count; done += tokens) {
      const int count = std::min(tokens, run.count - done);
      const int seen = (run.start + done + count) / kSparseBlockTokens;
      const int blocks = seen > budget ? seen : 0;
      const int64_t needed = int64_t{count} * round_up(blocks, kScoresAtOnce);
      if (scores > 0 && scores + needed > kRoundScores) {
        rounds.emplace_back();
        scores = 0;
      }
      rounds.back().push_back({index, run.first_row + done, run.start + done, count, blocks, scores});
      scores += needed;
      most_scores = std::max(most_scores, scores);
    }
  }
  return rounds;
}

DeviceRows scores_of(const Slice& slice, Address all) {
  return {all + sizeof(float) * slice.first_score, round_up(slice.blocks, kScoresAtOnce), slice.blocks};
}

void score(Context& context, const Rows& queries, const KvStore& store, const Slice& slice, Address scores) {
  const struct {
    DeviceRows queries, scores;
    DevicePages pages;
    int32_t start, count;
  } arguments{context.rows_of(queries).from(slice.first_row), scores_of(slice, scores),
              pages_of(context, store, slice.run), slice.start, slice.count};
  const int size = store.shape.index_size;
  context.commands.dispatch(page_kernel("score_blocks", store.shape, size, queries.width / size),
                            int64_t{slice.count} * divide_up(slice.blocks, 128), arguments,
                            1.0 * slice.count * slice.blocks * queries.width);
}

void choose(Context& context, const Rows& selection, const Slice& slice, Address scores) {
  const struct {
    DeviceRows scores, selection;
    int32_t start;
  } arguments{scores_of(slice, scores), context.rows_of(selection).from(slice.first_row), slice.start};
  context.commands.dispatch({"select_blocks"}, slice.count, arguments);
}

}  // namespace

void store_index_keys(Context& context, Recurrence& recurrence, const IndexKeys& op) {
  constexpr int kUnpooled = kSparseBlockTokens - 1;
  {
    const Commands::Together together(context.commands);
    for (size_t index = 0; index < context.runs().size(); ++index) {
      const CurrentRun& run = context.runs()[index];
      const struct {
        History history;
        DeviceRows angles;
        DevicePages pages;
        Address norm_weight;
        float epsilon;
      } arguments{recurrence.history_of(run, op.raw_keys, op.history, kUnpooled),
                  context.rows_of(op.angles).from(run.first_row), pages_of(context, op.store, index),
                  context.rows_of(op.norm_weight).first, op.epsilon};
      const int completed = (run.start + run.count) / kSparseBlockTokens - run.start / kSparseBlockTokens;
      context.commands.dispatch(page_kernel("store_index_keys", op.store.shape), completed, arguments);
    }
  }
  recurrence.remember(op.raw_keys, op.history, kUnpooled);
}

void select_blocks(Context& context, const Rows& queries, const KvStore& store, const Rows& selection) {
  int64_t most_scores = 0;
  const std::vector<std::vector<Slice>> rounds = cut_into_rounds(context.runs(), selection.width, most_scores);
  const Address scores = context.for_op(sizeof(float) * most_scores);
  for (const std::vector<Slice>& slices : rounds) {
    {
      const Commands::Together together(context.commands);
      for (const Slice& slice : slices) score(context, queries, store, slice, scores);
    }
    const Commands::Together together(context.commands);
    for (const Slice& slice : slices) choose(context, selection, slice, scores);
  }
}

}  // namespace benthic::vulkan
