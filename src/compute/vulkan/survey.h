#pragma once

#include "compute/vulkan/instance.h"
#include "compute/vulkan/vulkan_backend.h"

namespace benthic::vulkan {

// A chain of the structures that hold the features which the shaders use.
struct Features {
  Features();
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  // Calls visit(flag, name) for each feature that is needed.
  template <class Visit>
  void for_each_needed(const Visit& visit) {
    visit(base.features.shaderInt64, "shaderInt64");
    visit(of_1_1.storageBuffer16BitAccess, "storageBuffer16BitAccess");
    visit(of_1_2.storageBuffer8BitAccess, "storageBuffer8BitAccess");
    visit(of_1_2.bufferDeviceAddress, "bufferDeviceAddress");
    visit(of_1_3.shaderIntegerDotProduct, "shaderIntegerDotProduct");
  }

  VkPhysicalDeviceFeatures2 base{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features of_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features of_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features of_1_3{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
};

// What a physical device says of itself. If it lacks something, only `summary` is complete.
struct Survey {
  VulkanDevice summary;
  std::string identity;  // of the hardware and the driver's version
  VkPhysicalDeviceLimits limits{};
  VkPhysicalDeviceMemoryProperties memory{};
  uint64_t largest_allocation = 0;
  bool can_keep_subnormal_halves = false;  // whatever it does with 32-bit floats
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
};

Survey survey(const Instance& vk, VkPhysicalDevice device);

}  // namespace benthic::vulkan
