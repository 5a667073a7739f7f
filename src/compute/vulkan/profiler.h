#pragma once

#include <string>
#include <vector>

#include "compute/vulkan/context.h"

namespace benthic::vulkan {

// Sums the device's time for ops by name and kernel, between start() and stop(). A queue without a clock gives none.
class Profiler {
 public:
  explicit Profiler(Context& context) : context_(context) {}
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  void start();
  std::vector<OpTime> stop();
  bool running() const { return running_; }

  // These two stand around an op's commands.
  void begin_op();
  void end_op(std::string_view op, std::string_view variant);
  // After an error, the times that wait will never be written.
  void drop_waiting() { waiting_.clear(); }

 private:
  void collect();

  Context& context_;
  VkQueryPool queries_ = VK_NULL_HANDLE;
  bool running_ = false;
  std::vector<OpTime> times_;
  std::vector<size_t> waiting_;  // for each pair of queries, its place in times_
};

}  // namespace benthic::vulkan
