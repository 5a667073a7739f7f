#include "compute/vulkan/profiler.h"

#include <utility>

#include "compute/op_times.h"

namespace benthic::vulkan {
namespace {

constexpr uint32_t kQueries = 8192;

}  // namespace

Profiler::~Profiler() {
  context_.commands.abandon();
  context_.device.vk.DestroyQueryPool(context_.device.handle, queries_, nullptr);
}

void Profiler::start() {
  Device& device = context_.device;
  if (device.facts.timestamp_bits == 0) return;
  if (queries_ == VK_NULL_HANDLE) {
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = kQueries};
    VkQueryPool queries = VK_NULL_HANDLE;
    device.check(device.vk.CreateQueryPool(device.handle, &info, nullptr, &queries), "starting a profile");
    queries_ = queries;
  }
  collect();
  times_.clear();
  running_ = true;
}

std::vector<OpTime> Profiler::stop() {
  running_ = false;
  collect();
  return std::exchange(times_, {});
}

void Profiler::begin_op() {
  if (!running_) return;
  if (2 * waiting_.size() == kQueries) collect();
  context_.commands.timestamp(queries_, static_cast<uint32_t>(2 * waiting_.size()));
}

void Profiler::end_op(std::string_view op, std::string_view variant) {
  if (!running_) return;
  context_.commands.timestamp(queries_, static_cast<uint32_t>(2 * waiting_.size() + 1));
  waiting_.push_back(place_of_op(times_, op, "vulkan", variant));
}

void Profiler::collect() {
  if (waiting_.empty()) return;
  context_.finish();
  Device& device = context_.device;
  std::vector<uint64_t> ticks(2 * waiting_.size());
  device.check(device.vk.GetQueryPoolResults(device.handle, queries_, 0, static_cast<uint32_t>(ticks.size()),
                                             sizeof(uint64_t) * ticks.size(), ticks.data(), sizeof(uint64_t),
                                             VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
               "reading a profile");
  const uint64_t mask = ~uint64_t{0} >> (64 - device.facts.timestamp_bits);
  for (size_t index = 0; index < waiting_.size(); ++index) {
    OpTime& time = times_[waiting_[index]];
    const uint64_t elapsed = (ticks[2 * index + 1] - ticks[2 * index]) & mask;
    ++time.calls;
    time.seconds += static_cast<double>(elapsed) * device.facts.limits.timestampPeriod * 1e-9;
  }
  waiting_.clear();
}

}  // namespace benthic::vulkan
