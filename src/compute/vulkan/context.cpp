#include "compute/vulkan/context.h"

#include <algorithm>

#include "base/error.h"

namespace benthic::vulkan {
namespace {

constexpr size_t kBlockBytes = size_t{128} << 20;
// Calls of finish() after which an empty block goes back to the device.
constexpr int kPatience = 256;

size_t choose_buffer_limit(const Survey& facts, uint64_t asked) {
  const auto limit = std::min<uint64_t>({facts.limits.maxStorageBufferRange, facts.largest_allocation, 1 << 30});
  return asked == 0 ? limit : std::min(limit, asked);
}

}  // namespace

Context::Context(const VulkanOptions& options)
    : device(options.device),
      buffer_limit(choose_buffer_limit(device.facts, options.buffer_limit)),
      heap_(device, Heap::Use::device, round_up(std::min(buffer_limit, kBlockBytes), Heap::kAlignment)),
      commands(device) {}

Allocation Context::allocate(size_t bytes, Alike alike) {
  try {
    return heap_.allocate(bytes, alike);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::out_of_memory) throw;
  }
  // Empty blocks of the wrong sizes may be in the way.
  commands.finish();
  heap_.trim(0);
  return heap_.allocate(bytes);
}

void Context::finish() {
  commands.finish();
  heap_.trim(kPatience);
}

Place Context::place_of(const Buffer& buffer, size_t offset, size_t bytes) {
  const auto& pool = static_cast<const DeviceBuffer&>(buffer);
  const size_t unit = offset / pool.unit_bytes;
  offset %= pool.unit_bytes;
  BENTHIC_CHECK(unit < pool.unit_count && bytes <= pool.unit_bytes - offset);
  if (unit >= pool.units.size()) pool.units.resize(unit + 1);
  if (!pool.units[unit]) {
    Allocation memory = allocate(pool.unit_bytes, pool.unit_count > 1 ? Alike::many : Alike::few);
    commands.zero(memory.place(), round_up<size_t>(pool.unit_bytes, 4));
    pool.units[unit] = std::move(memory);
  }
  return pool.units[unit].place() + offset;
}

void Context::discard(Buffer& buffer, size_t offset, size_t bytes) {
  const auto& pool = static_cast<DeviceBuffer&>(buffer);
  const size_t end = std::min((offset + bytes) / pool.unit_bytes, pool.units.size());
  for (size_t unit = divide_up(offset, pool.unit_bytes); unit < end; ++unit) pool.units[unit] = {};
  page_tables_.clear();
}

DeviceRows Context::rows_of(const Rows& rows) {
  if (!rows || rows.count == 0 || rows.width == 0) return {0, rows.stride, rows.width};
  const size_t values = static_cast<size_t>(rows.count - 1) * rows.stride + rows.width;
  return {place_of(*rows.buffer, sizeof(float) * rows.offset, sizeof(float) * values).address, rows.stride, rows.width};
}

void Context::begin_step(std::span<const Run> runs) {
  page_tables_.clear();
  step_memory_.clear();
  runs_.resize(runs.size());
  int first_row = 0;
  for (size_t index = 0; index < runs.size(); ++index) {
    const Run& run = runs[index];
    runs_[index] = {first_row, run.start, run.count, run.slot, run.tentative};
    for (const std::span<const int32_t> table : run.pages) runs_[index].pages.emplace_back(table.begin(), table.end());
    first_row += run.count;
  }
}

// A page that lies behind a window has been given up, and is never read.
void Context::append_addresses(const KvStore& store, std::span<const int32_t> pages, std::vector<Address>& table) {
  for (const int32_t page : pages) {
    table.push_back(page < 0 ? 0 : place_of(*store.pool, page * store.page_bytes, store.page_bytes).address);
  }
}

Address Context::upload_table(std::span<const Address> table, std::vector<Allocation>& owner) {
  const Place place = owner.emplace_back(allocate(table.size_bytes())).place();
  commands.upload(place, std::as_bytes(table));
  return place.address;
}

Address Context::page_table(const KvStore& store, std::span<const int32_t> pages) {
  std::vector<Address> table;
  append_addresses(store, pages, table);
  return upload_table(table, op_memory_);
}

std::span<const Address> Context::page_tables(const KvStore& store) {
  const std::pair<const Buffer*, int> key(store.pool, store.group);
  if (const auto known = page_tables_.find(key); known != page_tables_.end()) return known->second;

  std::vector<Address> all;
  std::vector<Address> tables;
  for (const CurrentRun& run : runs_) {
    tables.push_back(sizeof(Address) * all.size());
    append_addresses(store, run.pages[store.group], all);
  }
  const Address first = upload_table(all, step_memory_);
  for (Address& table : tables) table += first;
  return page_tables_[key] = std::move(tables);
}

}  // namespace benthic::vulkan
