// How the ops of one decoded token are cut up for 64 threads. The kernels only count their calls, so the shapes can be
// those of real models.

#include <gtest/gtest.h>

#include <atomic>
#include <numeric>

#include "compute/cpu/block_selector.h"
#include "compute/cpu/dense_attention.h"
#include "compute/cpu/experts.h"
#include "compute/cpu/recurrence.h"
#include "compute/cpu/sparse_attention.h"
#include "compute/cpu/sparse_pages.h"
#include "compute/cpu/tables.h"

namespace benthic::cpu {
namespace {

constexpr int kThreads = 64;

struct Tally {
  void add(int64_t work) {
    ++tasks;
    total += work;
    for (int64_t seen = largest; seen < work && !largest.compare_exchange_weak(seen, work);) {
    }
  }

  std::atomic<int64_t> tasks = 0;
  std::atomic<int64_t> total = 0;
  std::atomic<int64_t> largest = 0;
};

Tally* tally = nullptr;

KernelTable counting_table() {
  KernelTable table = choose_table("scalar");
  for (WeightKernels& kernels : table.weights) {
    kernels.matmul = [](const MatmulTask& task) { tally->add(int64_t{task.rows} * task.columns); };
  }
  table.attend = [](const AttentionTask& task) { tally->add(task.end_span - task.first_span); };
  table.recurrent.delta_rule = [](const DeltaTask& task) { tally->add(task.end_channel - task.first_channel); };
  table.sparse.score_blocks = [](const IndexTask& task) { tally->add(task.end_page - task.first_page); };
  table.sparse.attend = [](const SparseTask& task) { tally->add(task.keys); };
  return table;
}

class OneToken : public testing::Test {
 protected:
  OneToken() { std::iota(pages_.begin(), pages_.end(), 0); }

  // How many threads could share the op's work evenly: all of it over its largest task. None may be lost or repeated.
  template <class Op>
  int64_t ways(int64_t work, const Op& op) {
    Tally counts;
    tally = &counts;
    op();
    tally = nullptr;
    EXPECT_EQ(counts.total, work);
    // Every claim takes its turn at one cache line.
    EXPECT_LE(counts.tasks, 10 * kThreads);
    return counts.total / std::max<int64_t>(counts.largest, 1);
  }

  void go_to(int tokens) {
    const std::span<const int32_t> tables[] = {pages_};
    const benthic::Run runs[] = {{tokens - 1, 1, tables}};
    context_.step.assign(runs);
  }

  // Memory is taken only when it is touched.
  Buffer* buffer(size_t bytes) { return buffers_.emplace_back(std::make_unique<HostBuffer>(bytes)).get(); }
  Rows row(int width) { return {buffer(width * sizeof(float)), 0, 1, width, width}; }

  KvStore store(const KvShape& shape) {
    const size_t bytes = is_sparse(shape) ? sparse_page_bytes(shape) : DenseAttention::page_bytes(shape);
    return {.pool = buffer(bytes * pages_.size()), .page_bytes = bytes, .shape = shape};
  }

  void shape(HostMatrix& matrix, TensorType type, int columns, int rows, int experts = 1) {
    matrix.type = type;
    matrix.columns = columns;
    matrix.rows = rows;
    matrix.experts = experts;
    matrix.row_bytes = bytes_for(type, columns);
    matrix.expert_bytes = matrix.row_bytes * rows;
    matrix.weights = bytes_of(*buffer(matrix.expert_bytes * experts));
  }

  const KernelTable table_ = counting_table();
  Context context_{table_, kThreads};
  Multiplier multiplier_{context_};
  std::vector<int32_t> pages_ = std::vector<int32_t>(1024);
  std::vector<std::unique_ptr<Buffer>> buffers_;
};

TEST_F(OneToken, MatrixProductsHaveATaskForEveryThread) {
  // Of Qwen3-0.6B, 8B and 30B-A3B.
  const std::pair<int, int> shapes[] = {{1024, 4096},  {2048, 1024},  {3072, 1024}, {1024, 151936}, {4096, 4096},
                                        {4096, 24576}, {12288, 4096}, {2048, 5120}, {4096, 2048}};
  for (const auto& [columns, rows] : shapes) {
    for (const TensorType type : {TensorType::q4_k, TensorType::q8_0, TensorType::f16}) {
      HostMatrix matrix;
      shape(matrix, type, columns, rows);
      const Product products[] = {{&matrix, row(rows)}};
      const Rows in = row(columns);
      EXPECT_GE(ways(int64_t{rows} * columns, [&] { multiplier_.multiply(in, products); }), kThreads)
          << type_info(type).name << " " << columns << "x" << rows;
    }
  }
}

TEST_F(OneToken, EightExpertsHaveATaskForEveryThreadInBothStages) {
  HostMatrix gate;
  HostMatrix down;
  shape(gate, TensorType::q4_k, 2048, 768, 128);
  shape(down, TensorType::q4_k, 768, 2048, 128);
  ExpertMixer mixer(context_, multiplier_);
  const Mixture op{row(2048), row(128), 8, true, &gate, &gate, &down, row(2048)};
  // The first stage is two thirds of the work.
  EXPECT_GE(ways(int64_t{8} * 3 * 2048 * 768, [&] { mixer.mix(op); }) * 2 / 3, kThreads);
}

TEST_F(OneToken, AttentionHasATaskForEveryThreadOrForEverySpan) {
  DenseAttention attention(context_);
  for (const int heads : {2, 4, 8}) {
    const Attention op{.queries = row(4096), .store = store({.heads = heads, .head_size = 128}), .out = row(4096)};
    for (const int depth : {128, 256, 1024, 2048, 3072, 8192, 32768}) {
      go_to(depth);
      const int spans = heads * depth / kPageTokens;
      EXPECT_GE(ways(spans, [&] { attention.attend(op); }), std::min(spans, kThreads)) << heads << " " << depth;
    }
  }
}

TEST_F(OneToken, TheDeltaNetHasATaskForEveryThread) {
  go_to(1);
  Recurrence recurrence(context_);
  const size_t bytes = sizeof(float) * 32 * 128 * 128;
  const DeltaNet op{row(2048), row(2048), row(4096),
                    row(32),   row(32),   row(32),
                    row(32),   128,       {.pool = buffer(bytes), .slot_bytes = bytes},
                    row(4096)};
  EXPECT_GE(ways(4096, [&] { recurrence.delta_net(op); }), kThreads);
}

TEST_F(OneToken, SparseLayersDivideTheIndexAndTheChosenSpans) {
  constexpr int kDepth = 131072;
  go_to(kDepth);
  const KvStore sparse = store({.heads = 2, .head_size = 256, .block_tokens = kBlockTokens, .index_size = 128});
  const Rows selection = row(512);
  BlockSelector selector(context_);
  EXPECT_GE(ways(kDepth / kPageTokens, [&] { selector.select(row(512), sparse, selection); }), kThreads);
  SparseAttention attention(context_);
  const Attention op{.queries = row(24 * 256), .store = sparse, .selection = selection, .out = row(24 * 256)};
  EXPECT_EQ(ways(2 * 2048, [&] { attention.attend(op); }), 2 * 2048 / kPageTokens);
}

}  // namespace
}  // namespace benthic::cpu
