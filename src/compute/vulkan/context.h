#pragma once

// What the Vulkan back end's ops share.

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "base/numbers.h"
#include "compute/backend.h"
#include "compute/vulkan/commands.h"

namespace benthic::vulkan {

// A pool, or a plain buffer as a pool of one unit. Each unit gets its own memory when it is first used.
struct DeviceBuffer final : Buffer {
  DeviceBuffer(size_t bytes_each, size_t count) : unit_bytes(bytes_each), unit_count(count) {}

  const size_t unit_bytes;
  const size_t unit_count;
  mutable std::vector<Allocation> units;
};

// The `Rows` of shaders/common.glsl.
struct DeviceRows {
  Address first = 0;
  int32_t stride = 0;
  int32_t width = 0;

  DeviceRows from(int64_t row) const { return {first + sizeof(float) * row * stride, stride, width}; }
  DeviceRows columns(int first_column, int count) const {
    return {first + sizeof(float) * first_column, stride, count};
  }
  bool is_aligned() const { return first % 16 == 0 && stride % 4 == 0; }
};

// One run of the current step.
struct CurrentRun {
  int first_row;
  int start;
  int count;
  int slot;
  bool tentative;
  std::vector<std::vector<int32_t>> pages;  // for each group
};

// The workgroups of `size` threads that give each item a thread.
inline uint64_t groups_for(int64_t rows, int64_t items_per_row, int64_t size) {
  return divide_up(rows * items_per_row, size);
}

class Context {
 public:
  explicit Context(const VulkanOptions& options);
  ~Context() { commands.abandon(); }

  // With unspecified contents.
  Allocation allocate(size_t bytes, Alike alike = Alike::few);
  // Where a range of a buffer is. The range lies in one unit.
  Place place_of(const Buffer& buffer, size_t offset, size_t bytes);
  // Frees the units that lie wholly in the range.
  void discard(Buffer& buffer, size_t offset, size_t bytes);
  // Absent or empty rows give the address 0.
  DeviceRows rows_of(const Rows& rows);

  // Memory that lasts until end_op(), or until the next step begins.
  Address for_op(size_t bytes) { return op_memory_.emplace_back(allocate(bytes)).place().address; }
  Address for_step(size_t bytes) { return step_memory_.emplace_back(allocate(bytes)).place().address; }
  DeviceRows rows_for_op(int64_t count, int width) { return {for_op(sizeof(float) * count * width), width, width}; }
  DeviceRows rows_for_step(int64_t count, int width) { return {for_step(sizeof(float) * count * width), width, width}; }
  void end_op() { op_memory_.clear(); }

  void begin_step(std::span<const Run> runs);
  std::span<const CurrentRun> runs() const { return runs_; }
  // For each run, the address of a table of its pages' addresses.
  std::span<const Address> page_tables(const KvStore& store);
  // A table of these pages' addresses, which lasts until end_op().
  Address page_table(const KvStore& store, std::span<const int32_t> pages);

  void finish();

  Device device;
  // Tensors are cut so that no piece is larger.
  const size_t buffer_limit;

 private:
  void append_addresses(const KvStore& store, std::span<const int32_t> pages, std::vector<Address>& table);
  Address upload_table(std::span<const Address> table, std::vector<Allocation>& owner);

  Heap heap_;
  std::vector<Allocation> op_memory_;
  std::vector<Allocation> step_memory_;
  std::vector<CurrentRun> runs_;
  std::map<std::pair<const Buffer*, int>, std::vector<Address>> page_tables_;  // by pool and group

 public:
  // Last, so that it has stopped before any memory goes.
  Commands commands;
};

}  // namespace benthic::vulkan
