#pragma once

// What the CPU back end's ops share. Ops run at once, on the calling thread and the pool.

#include <algorithm>
#include <vector>

#include "base/numbers.h"
#include "base/region.h"
#include "base/thread_pool.h"
#include "compute/cpu/kernels.h"

namespace benthic::cpu {

struct HostBuffer final : Buffer {
  explicit HostBuffer(size_t bytes) : memory(bytes) {}
  Region memory;
};

inline std::byte* bytes_of(const Buffer& buffer) { return static_cast<const HostBuffer&>(buffer).memory.data(); }

inline float* row_of(const Rows& rows, int row) {
  return reinterpret_cast<float*>(bytes_of(*rows.buffer)) + rows.offset + static_cast<size_t>(row) * rows.stride;
}

// How many query heads share a KV head.
inline int group_size(const Attention& op) {
  return op.queries.width / op.store.shape.head_size / op.store.shape.heads;
}

// One layer's part of a page.
inline std::byte* page_of(const KvStore& store, int32_t page) {
  return bytes_of(*store.pool) + static_cast<size_t>(page) * store.page_bytes + store.offset;
}

// Memory that grows to the largest request. Its contents last until the next request.
class Scratch {
 public:
  template <class Value = std::byte>
  Value* take(size_t count) {
    if (count * sizeof(Value) > memory_.size()) memory_ = Region(2 * count * sizeof(Value));
    return reinterpret_cast<Value*>(memory_.data());
  }

 private:
  Region memory_;
};

// The runs of the current step.
class Step {
 public:
  struct Sequence {
    int first_row;
    int start;
    int count;
    int slot;
    bool tentative;
    size_t first_table;
  };

  void assign(std::span<const Run> runs);

  std::span<const Sequence> runs() const { return runs_; }
  const Sequence& run_of(int row) const { return runs_[run_of_row_[row]]; }
  // The index in its sequence of a row's token.
  int index_of(int row) const { return run_of(row).start + row - run_of(row).first_row; }
  const int32_t* pages(const Sequence& run, int group) const {
    return pages_.data() + tables_[run.first_table + group];
  }

 private:
  std::vector<Sequence> runs_;
  std::vector<int> run_of_row_;
  std::vector<size_t> tables_;  // where each run's table for each group starts in pages_
  std::vector<int32_t> pages_;
};

struct Context {
  Context(const KernelTable& table, int threads) : kernels(table), pool(threads), thread_scratch(pool.size()) {}

  // Calls body(row) for every row, on several threads if there is enough to do. `cost` is the values in a row.
  template <class Body>
  void for_rows(int rows, int cost, const Body& body) {
    constexpr int kValuesInTask = 8192;
    const int size = std::max(divide_up(kValuesInTask, std::max(cost, 1)), rows / (4 * pool.size()));
    pool.run(divide_up(rows, size), [&](int task, int /*thread*/) {
      for (int row = task * size; row < std::min(rows, (task + 1) * size); ++row) body(row);
    });
  }

  // The size of the next task, in whatever unit `left` is. Tasks shrink, so that the threads end together.
  size_t next_share(size_t left, size_t least) const {
    return pool.size() == 1 ? left : std::max(left / (2 * pool.size()), least);
  }

  const KernelTable& kernels;
  ThreadPool pool;
  std::vector<Scratch> thread_scratch;
  Step step;
};

}  // namespace benthic::cpu
