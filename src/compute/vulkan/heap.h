#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <tuple>

#include "compute/vulkan/block_size.h"
#include "compute/vulkan/device.h"

namespace benthic::vulkan {

// Where shaders find a byte.
using Address = uint64_t;

// A byte of device memory, in each of the ways that it can be reached.
struct Place {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceSize offset = 0;
  Address address = 0;
  std::byte* mapped = nullptr;  // in a staging heap only

  Place operator+(size_t bytes) const {
    return {buffer, offset + bytes, address + bytes, mapped == nullptr ? nullptr : mapped + bytes};
  }
};

class Heap;

// A range of a heap, or nothing. Commands run in order, so it may be given back while commands that use it still wait.
class Allocation {
 public:
  Allocation() = default;
  Allocation(Allocation&& other) noexcept { *this = std::move(other); }
  Allocation& operator=(Allocation&& other) noexcept;
  ~Allocation();

  explicit operator bool() const { return heap_ != nullptr; }
  const Place& place() const { return place_; }

 private:
  friend class Heap;
  Heap* heap_ = nullptr;
  uint64_t block_ = 0;
  size_t bytes_ = 0;
  Place place_;
};

// Cuts allocations out of a few large buffers, by best fit, since drivers limit how many of their own there may be.
class Heap {
 public:
  enum class Use { device, staging };
  static constexpr size_t kAlignment = 256;

  Heap(Device& device, Use use, size_t block_bytes) : device_(device), use_(use), block_bytes_(block_bytes) {}
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  // With unspecified contents. Throws if the device has no room.
  Allocation allocate(size_t bytes, Alike alike = Alike::few);
  // Gives the device the blocks that have been empty for more than `patience` calls. No command may be waiting.
  void trim(int patience);

 private:
  friend class Allocation;

  struct Block {
    VkDeviceMemory memory = VK_NULL_HANDLE;
    Place place;
    size_t bytes = 0;
    std::map<size_t, size_t> free;  // offsets and sizes
    int idle_trims = 0;
  };

  void add_block(size_t bytes);
  VkResult back_with_memory(Block& block) const;
  void destroy(const Block& block) const;
  void release(uint64_t block, size_t offset, size_t bytes);

  Device& device_;
  const Use use_;
  const size_t block_bytes_;
  uint64_t blocks_made_ = 0;
  uint64_t held_bytes_ = 0;
  std::map<uint64_t, Block> blocks_;
  std::set<std::tuple<size_t, uint64_t, size_t>> free_by_size_;  // size, block, offset
};

}  // namespace benthic::vulkan
