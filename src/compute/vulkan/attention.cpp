#include "compute/vulkan/attention.h"

#include <algorithm>
#include <numbers>

#include "compute/kv_shapes.h"
#include "compute/vulkan/pages.h"
#include "compute/vulkan/row_ops.h"

namespace benthic::vulkan {
namespace {

// None of these changes a bit of the result.
constexpr int kMostTileRows = 16;
// Workgroups that keep a large device busy. A run with fewer tiles spreads its spans over workgroups too.
constexpr int kBusyGroups = 512;
// A round of the folding kernel: the spans times the head's size.
constexpr int kFoldRoundChannels = 4096;
// A round of the merging one.
constexpr int kMergeRoundSpans = 1024;
constexpr size_t kMergeRoundBytes = size_t{32} << 20;

// As in shaders/fold.glsl.
constexpr int kResumes = 1;
constexpr int kFinishes = 2;

size_t record_bytes(const KvShape& shape) { return sizeof(float) * (shape.head_size + 4); }

// One run's attention.
struct Job {
  int rounds() const { return divide_up(end_span - first_span, round_spans); }
  int spans_in(int round) const { return std::min(round_spans, end_span - first_span - round * round_spans); }
  int flags_of(int round) const { return (round > 0 ? kResumes : 0) | (round + 1 == rounds() ? kFinishes : 0); }

  size_t run;
  int64_t query_heads;  // of all its tokens
  int tile_rows;
  int64_t tiles;  // of all KV heads
  int first_span;
  int end_span;
  bool folds;
  int round_spans;
  Address records = 0;
  Address carried = 0;
};

// As few tiles as can be, of few different sizes, since each size is a kernel to compile.
int tile_rows_for(int rows) {
  const int even = divide_up(rows, divide_up(rows, kMostTileRows));
  return even <= 4 ? even : round_up(even, 4);
}

Job plan_job(Context& context, const Attention& op, size_t index) {
  const CurrentRun& run = context.runs()[index];
  const KvShape& shape = op.store.shape;
  const int group = op.queries.width / shape.head_size / shape.heads;
  const int end = run.start + run.count;
  Job job{.run = index, .query_heads = int64_t{run.count} * group * shape.heads};
  if (op.selection) {
    job.tile_rows = tile_rows_for(group);
    job.tiles = int64_t{shape.heads} * run.count * divide_up(group, job.tile_rows);
    job.end_span = divide_up(std::min(end, (op.selection.width + 1) * kSparseBlockTokens - 1), kPageTokens);
  } else {
    job.tile_rows = tile_rows_for(run.count * group);
    job.tiles = int64_t{shape.heads} * divide_up(run.count * group, job.tile_rows);
    job.first_span = op.window == 0 ? 0 : std::max(0, run.start + 1 - op.window) / kPageTokens;
    job.end_span = divide_up(op.all_keys == 0 ? end : op.all_keys, kPageTokens);
  }

  const size_t span_bytes = job.query_heads * record_bytes(shape);
  job.folds = job.tiles >= kBusyGroups;
  job.round_spans = job.folds ? kFoldRoundChannels / shape.head_size
                              : static_cast<int>(std::min<size_t>(kMergeRoundSpans, kMergeRoundBytes / span_bytes));
  job.round_spans = std::max(job.round_spans, 1);
  job.carried = context.for_op(span_bytes);
  job.records = job.folds ? job.carried : context.for_op(span_bytes * job.spans_in(0));
  return job;
}

void attend_spans(Context& context, const Attention& op, DeviceRows queries, const Job& job, int round) {
  const CurrentRun& run = context.runs()[job.run];
  const struct {
    DeviceRows queries, result, selection;
    DevicePages pages;
    Address records;
    int32_t start, count, window, all_keys, first_span, spans, round_flags;
    float scale;
  } arguments{queries.from(run.first_row),
              context.rows_of(op.out).from(run.first_row),
              context.rows_of(op.selection).from(run.first_row),
              pages_of(context, op.store, job.run),
              job.records,
              run.start,
              run.count,
              op.window,
              op.all_keys,
              job.first_span + round * job.round_spans,
              job.spans_in(round),
              job.flags_of(round),
              op.scale * std::numbers::log2e_v<float>};
  const KvShape& shape = op.store.shape;
  const Kernel kernel = page_kernel("attend", shape, job.tile_rows, op.selection.buffer != nullptr, job.folds);
  context.commands.dispatch(kernel, job.tiles * (job.folds ? 1 : arguments.spans), arguments,
                            2.0 * kPageTokens * shape.head_size * arguments.spans * job.query_heads);
}

void merge_spans(Context& context, const Attention& op, const Job& job, int round) {
  const struct {
    DeviceRows result;
    Address records, carried;
    int32_t spans, round_flags;
  } arguments{context.rows_of(op.out).from(context.runs()[job.run].first_row), job.records, job.carried,
              job.spans_in(round), job.flags_of(round)};
  const KvShape& shape = op.store.shape;
  context.commands.dispatch(page_kernel("merge_spans", shape, std::min(shape.head_size, 256)), job.query_heads,
                            arguments);
}

}  // namespace

void attend(Context& context, const Attention& op) {
  DeviceRows queries = as_stored(context, op.store.shape, op.queries);
  if (!queries.is_aligned()) {
    const DeviceRows aligned = context.rows_for_op(op.queries.count, queries.width);
    copy(context, queries, aligned, op.queries.count);
    queries = aligned;
  }

  std::vector<Job> jobs;
  for (size_t run = 0; run < context.runs().size(); ++run) jobs.push_back(plan_job(context, op, run));
  for (int round = 0; !jobs.empty(); ++round) {
    {
      const Commands::Together together(context.commands);
      for (const Job& job : jobs) attend_spans(context, op, queries, job, round);
    }
    const Commands::Together together(context.commands);
    for (const Job& job : jobs) {
      if (!job.folds) merge_spans(context, op, job, round);
    }
    std::erase_if(jobs, [&](const Job& job) { return job.rounds() == round + 1; });
  }
}

}  // namespace benthic::vulkan
