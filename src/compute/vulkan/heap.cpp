#include "compute/vulkan/heap.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"

namespace benthic::vulkan {
namespace {

// The memory types to try, the best first. A discrete card never falls back on the host's memory, which would be
// slower than the CPU.
std::vector<uint32_t> memory_types(const Survey& facts, Heap::Use use, uint32_t allowed) {
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags kMapped = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags kCached = kMapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  std::vector<VkMemoryPropertyFlags> wishes{kCached, kMapped};
  if (use == Heap::Use::device) wishes = {kLocal};
  if (use == Heap::Use::device && facts.summary.kind == VulkanDevice::Kind::integrated) wishes.push_back(0);

  std::vector<uint32_t> types;
  for (const VkMemoryPropertyFlags wish : wishes) {
    for (uint32_t type = 0; type < facts.memory.memoryTypeCount; ++type) {
      // Any other property marks memory for a special purpose.
      const VkMemoryPropertyFlags flags = facts.memory.memoryTypes[type].propertyFlags;
      if ((allowed >> type & 1) == 0 || (flags & wish) != wish || (flags & ~(kLocal | kCached)) != 0) continue;
      types.push_back(type);
      allowed &= ~(1U << type);
    }
  }
  return types;
}

}  // namespace

Allocation& Allocation::operator=(Allocation&& other) noexcept {
  std::swap(heap_, other.heap_);
  std::swap(block_, other.block_);
  std::swap(bytes_, other.bytes_);
  std::swap(place_, other.place_);
  return *this;
}

Allocation::~Allocation() {
  if (heap_ != nullptr) heap_->release(block_, place_.offset, bytes_);
}

Heap::~Heap() {
  for (const auto& [number, block] : blocks_) destroy(block);
}

Allocation Heap::allocate(size_t bytes, Alike alike) {
  bytes = round_up(std::max<size_t>(bytes, 1), kAlignment);
  if (free_by_size_.lower_bound({bytes, 0, 0}) == free_by_size_.end()) {
    add_block(block_size_for(bytes, alike, block_bytes_));
  }
  const auto [size, number, offset] = free_by_size_.extract(free_by_size_.lower_bound({bytes, 0, 0})).value();
  Block& block = blocks_.at(number);
  block.free.erase(offset);
  block.idle_trims = 0;
  if (size > bytes) release(number, offset + bytes, size - bytes);

  Allocation allocation;
  allocation.heap_ = this;
  allocation.block_ = number;
  allocation.bytes_ = bytes;
  allocation.place_ = block.place + offset;
  return allocation;
}

void Heap::release(uint64_t number, size_t offset, size_t bytes) {
  std::map<size_t, size_t>& free = blocks_.at(number).free;
  const auto absorb = [&](std::map<size_t, size_t>::iterator neighbour) {
    offset = std::min(offset, neighbour->first);
    bytes += neighbour->second;
    free_by_size_.erase({neighbour->second, number, neighbour->first});
    free.erase(neighbour);
  };
  if (const auto after = free.find(offset + bytes); after != free.end()) absorb(after);
  if (auto before = free.lower_bound(offset); before != free.begin()) {
    --before;
    if (before->first + before->second == offset) absorb(before);
  }
  free.emplace(offset, bytes);
  free_by_size_.emplace(bytes, number, offset);
}

void Heap::add_block(size_t bytes) {
  if (bytes > device_.facts.largest_allocation) {
    fail(ErrorKind::out_of_memory, "the device {} cannot hold {} in one piece, only {}; use a smaller batch (-b)",
         device_.facts.summary.name, format_bytes(bytes), format_bytes(device_.facts.largest_allocation));
  }
  Block block{.bytes = bytes};
  // Some drivers promise more than there is, and then spill to the host's memory or lose the device at a submission.
  const VulkanDevice& summary = device_.facts.summary;
  const bool is_limited = use_ == Use::device && summary.kind != VulkanDevice::Kind::software;
  const bool fits = !is_limited || held_bytes_ + bytes <= summary.free_bytes;
  const VkResult result = fits ? back_with_memory(block) : VK_ERROR_OUT_OF_DEVICE_MEMORY;
  if (result != VK_SUCCESS) destroy(block);
  device_.check(result, fmt::format("allocating {}", format_bytes(bytes)));
  held_bytes_ += bytes;
  blocks_.emplace(++blocks_made_, block);
  release(blocks_made_, 0, bytes);
}

VkResult Heap::back_with_memory(Block& block) const {
  const Instance& vk = device_.vk;
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .size = block.bytes,
                          .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (use_ == Use::device) info.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  VkBuffer buffer = VK_NULL_HANDLE;
  VkResult result = vk.CreateBuffer(device_.handle, &info, nullptr, &buffer);
  if (result != VK_SUCCESS) return result;
  block.place.buffer = buffer;

  VkMemoryRequirements needs;
  vk.GetBufferMemoryRequirements(device_.handle, buffer, &needs);
  const VkMemoryAllocateFlagsInfo addressed{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                            .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (const uint32_t type : memory_types(device_.facts, use_, needs.memoryTypeBits)) {
    const VkMemoryType& kind = device_.facts.memory.memoryTypes[type];
    if (needs.size > device_.facts.memory.memoryHeaps[kind.heapIndex].size) continue;
    const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       use_ == Use::device ? &addressed : nullptr, needs.size, type};
    result = vk.AllocateMemory(device_.handle, &request, nullptr, &memory);
    if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY) break;
  }
  if (result != VK_SUCCESS) return result;
  block.memory = memory;

  result = vk.BindBufferMemory(device_.handle, buffer, memory, 0);
  if (result != VK_SUCCESS) return result;
  if (use_ == Use::staging) {
    return vk.MapMemory(device_.handle, memory, 0, VK_WHOLE_SIZE, 0, reinterpret_cast<void**>(&block.place.mapped));
  }
  const VkBufferDeviceAddressInfo address{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer};
  block.place.address = vk.GetBufferDeviceAddress(device_.handle, &address);
  return VK_SUCCESS;
}

void Heap::destroy(const Block& block) const {
  device_.vk.DestroyBuffer(device_.handle, block.place.buffer, nullptr);
  device_.vk.FreeMemory(device_.handle, block.memory, nullptr);
}

void Heap::trim(int patience) {
  for (auto entry = blocks_.begin(); entry != blocks_.end();) {
    Block& block = entry->second;
    const bool is_empty = !block.free.empty() && block.free.begin()->second == block.bytes;
    if (!is_empty || block.idle_trims++ < patience) {
      ++entry;
      continue;
    }
    free_by_size_.erase({block.bytes, entry->first, 0});
    held_bytes_ -= block.bytes;
    destroy(block);
    entry = blocks_.erase(entry);
  }
}

}  // namespace benthic::vulkan
