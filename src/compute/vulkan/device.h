#pragma once

#include "compute/vulkan/survey.h"

namespace benthic::vulkan {

// A logical device and its one queue.
class Device {
 public:
  // Throws if there is no such device, or it lacks something.
  explicit Device(int index);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  // Throws an Error that says what went wrong while `doing`, unless the result is a success.
  void check(VkResult result, std::string_view doing);
  // Throws if any call has found the device lost.
  void check_not_lost() const;

  const Instance vk;
  Survey facts;
  VkDevice handle = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;

 private:
  bool is_lost_ = false;
};

}  // namespace benthic::vulkan
