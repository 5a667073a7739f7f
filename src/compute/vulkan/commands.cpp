#include "compute/vulkan/commands.h"

#include <algorithm>
#include <utility>

#include "base/numbers.h"

namespace benthic::vulkan {
namespace {

constexpr size_t kStagingBlockBytes = size_t{16} << 20;
constexpr int kStagingPatience = 8;
constexpr size_t kMostStagedBytes = size_t{128} << 20;
// The device starts on the first commands while the host records the rest.
constexpr int kFirstSubmitCommands = 32;
constexpr int kSubmitCommands = 256;
// Keeps a submission well inside the two seconds after which a system may reset a slow device.
constexpr double kSubmitMultiplies = 3e10;

}  // namespace

Commands::Commands(Device& device)
    : device_(device), pipelines_(device), staging_heap_(device, Heap::Use::staging, kStagingBlockBytes) {
  const VkCommandPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                     .queueFamilyIndex = device.facts.queue_family};
  device.check(device.vk.CreateCommandPool(device.handle, &info, nullptr, &pool_), "starting");
}

Commands::~Commands() {
  device_.vk.QueueWaitIdle(device_.queue);
  device_.vk.DestroyCommandPool(device_.handle, pool_, nullptr);
}

void Commands::begin() {
  if (buffers_used_ == buffers_.size()) {
    const VkCommandBufferAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_, .commandBufferCount = 1};
    VkCommandBuffer buffer = VK_NULL_HANDLE;
    device_.check(device_.vk.AllocateCommandBuffers(device_.handle, &info, &buffer), "recording");
    buffers_.push_back(buffer);
  }
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  VkCommandBuffer buffer = buffers_[buffers_used_++];
  device_.check(device_.vk.BeginCommandBuffer(buffer, &info), "recording");
  recording_ = buffer;
  recorded_ = 0;
  recorded_multiplies_ = 0;
}

void Commands::submit() {
  if (recording_ == VK_NULL_HANDLE) return;
  VkCommandBuffer buffer = std::exchange(recording_, VK_NULL_HANDLE);
  // If this fails, its barriers are gone with it.
  const Kind last_kind = std::exchange(last_kind_, Kind::host);
  device_.check(device_.vk.EndCommandBuffer(buffer), "recording");
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &buffer};
  device_.check(device_.vk.QueueSubmit(device_.queue, 1, &info, VK_NULL_HANDLE), "submitting work");
  last_kind_ = last_kind;
}

VkCommandBuffer Commands::next_without_barrier() {
  device_.check_not_lost();
  const int most = buffers_used_ == 1 ? kFirstSubmitCommands : kSubmitCommands;
  if (recorded_ >= most) submit();
  if (recording_ == VK_NULL_HANDLE) begin();
  ++recorded_;
  return recording_;
}

// A barrier orders commands across submissions too. Between two dispatches it leaves transfers out, which spares some
// devices a flush: every transfer has a full barrier on either side.
VkCommandBuffer Commands::next(Kind kind) {
  next_without_barrier();
  const bool between_dispatches = kind == Kind::dispatch && last_kind_ == Kind::dispatch;
  const bool joins = between_dispatches && joining_ == Joining::yes;
  last_kind_ = kind;
  if (joining_ == Joining::from_next) joining_ = Joining::yes;
  if (joins) return recording_;

  VkPipelineStageFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                          VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
  if (!between_dispatches) {
    stages |= VK_PIPELINE_STAGE_TRANSFER_BIT;
    barrier.srcAccessMask |= VK_ACCESS_TRANSFER_WRITE_BIT;
    barrier.dstAccessMask |= VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  }
  if (kind == Kind::host) barrier.dstAccessMask |= VK_ACCESS_HOST_READ_BIT;
  const VkPipelineStageFlags later = kind == Kind::host ? stages | VK_PIPELINE_STAGE_HOST_BIT : stages;
  device_.vk.CmdPipelineBarrier(recording_, stages, later, 0, 1, &barrier, 0, nullptr, 0, nullptr);
  return recording_;
}

void Commands::dispatch_bytes(const Kernel& kernel, uint64_t groups, std::span<const std::byte> arguments,
                              double multiplies) {
  if (groups == 0) return;
  VkPipeline pipeline = pipelines_.find(kernel);
  std::array<uint32_t, kPushBytes / 4> push{};
  std::ranges::copy(arguments, reinterpret_cast<std::byte*>(push.data()));
  const uint64_t slices = 1 + static_cast<uint64_t>(multiplies / kSubmitMultiplies);
  const auto most = std::min<uint64_t>(divide_up(groups, slices), device_.facts.limits.maxComputeWorkGroupCount[0]);
  const double slice_multiplies = multiplies * static_cast<double>(most) / static_cast<double>(groups);
  for (uint64_t first = 0; first < groups; first += most) {
    if (recorded_multiplies_ + slice_multiplies > kSubmitMultiplies) submit();
    VkCommandBuffer buffer = first == 0 ? next(Kind::dispatch) : next_without_barrier();
    recorded_multiplies_ += slice_multiplies;
    device_.vk.CmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    push.back() = static_cast<uint32_t>(first);
    device_.vk.CmdPushConstants(buffer, pipelines_.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushBytes, push.data());
    device_.vk.CmdDispatch(buffer, static_cast<uint32_t>(std::min(most, groups - first)), 1, 1);
  }
}

void Commands::copy(Place from, Place to, size_t bytes) {
  if (bytes == 0) return;
  const VkBufferCopy region{from.offset, to.offset, bytes};
  device_.vk.CmdCopyBuffer(next(Kind::transfer), from.buffer, to.buffer, 1, &region);
}

void Commands::zero(Place place, size_t bytes) {
  if (place.offset % 4 != 0 || bytes % 4 != 0) {
    std::ranges::fill(stage(place, bytes), std::byte{0});
  } else if (bytes > 0) {
    device_.vk.CmdFillBuffer(next(Kind::transfer), place.buffer, place.offset, bytes, 0);
  }
}

Place Commands::take_staging(size_t bytes) {
  if (staged_bytes_ >= kMostStagedBytes) finish();
  staged_bytes_ += bytes;
  return staging_.emplace_back(staging_heap_.allocate(bytes)).place();
}

std::span<std::byte> Commands::stage(Place to, size_t bytes) {
  const Place staging = take_staging(bytes);
  copy(staging, to, bytes);
  return {staging.mapped, bytes};
}

void Commands::upload(Place to, std::span<const std::byte> bytes) {
  std::ranges::copy(bytes, stage(to, bytes.size()).begin());
}

void Commands::download(Place from, std::span<std::byte> out) {
  const Place staging = take_staging(out.size());
  copy(from, staging, out.size());
  downloads_.push_back({staging.mapped, out});
}

void Commands::timestamp(VkQueryPool queries, uint32_t query) {
  VkCommandBuffer buffer = next(Kind::transfer);
  device_.vk.CmdResetQueryPool(buffer, queries, query, 1);
  device_.vk.CmdWriteTimestamp(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries, query);
}

void Commands::wait() {
  if (buffers_used_ == 0) return;
  device_.check(device_.vk.QueueWaitIdle(device_.queue), "running");
  device_.check(device_.vk.ResetCommandPool(device_.handle, pool_, 0), "recording");
  buffers_used_ = 0;
}

void Commands::finish() {
  device_.check_not_lost();
  if (recording_ != VK_NULL_HANDLE) next(Kind::host);
  submit();
  wait();
  for (const Download& download : downloads_) std::copy_n(download.from, download.out.size(), download.out.data());
  downloads_.clear();
  staging_.clear();
  staged_bytes_ = 0;
  staging_heap_.trim(kStagingPatience);
}

void Commands::abandon() noexcept {
  downloads_.clear();
  // A submission that fails is dropped, so that the second try only waits.
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      return finish();
    } catch (const std::exception&) {
      recording_ = VK_NULL_HANDLE;
    }
  }
}

}  // namespace benthic::vulkan
