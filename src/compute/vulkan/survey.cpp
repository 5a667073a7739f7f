#include "compute/vulkan/survey.h"

#include <algorithm>

#include "base/error.h"

namespace benthic {
namespace vulkan {
namespace {

constexpr uint32_t kWorkgroupThreads = 256;
constexpr uint32_t kWorkgroupBytes = 32 << 10;

VulkanDevice::Kind kind_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return VulkanDevice::Kind::discrete;
  if (type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) return VulkanDevice::Kind::integrated;
  return type == VK_PHYSICAL_DEVICE_TYPE_CPU ? VulkanDevice::Kind::software : VulkanDevice::Kind::other;
}

bool has_extension(const Instance& vk, VkPhysicalDevice device, std::string_view name) {
  uint32_t count = 0;
  vk.EnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr);
  std::vector<VkExtensionProperties> extensions(count);
  vk.EnumerateDeviceExtensionProperties(device, nullptr, &count, extensions.data());
  return std::ranges::any_of(extensions, [&](const auto& extension) { return extension.extensionName == name; });
}

// A discrete card has its largest local heap. An integrated one reads all its heaps at the same speed.
void read_memory(const Instance& vk, VkPhysicalDevice device, Survey& found) {
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  const bool has_budget = has_extension(vk, device, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           has_budget ? &budget : nullptr};
  vk.GetPhysicalDeviceMemoryProperties2(device, &memory);
  found.memory = memory.memoryProperties;

  VulkanDevice& summary = found.summary;
  for (uint32_t index = 0; index < found.memory.memoryHeapCount; ++index) {
    const VkMemoryHeap& heap = found.memory.memoryHeaps[index];
    const uint64_t allowed = has_budget ? budget.heapBudget[index] : heap.size;
    const uint64_t free = allowed - std::min(allowed, budget.heapUsage[index]);
    if (summary.kind == VulkanDevice::Kind::integrated) {
      summary.memory_bytes += heap.size;
      summary.free_bytes += free;
    } else if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0 && heap.size > summary.memory_bytes) {
      summary.memory_bytes = heap.size;
      summary.free_bytes = free;
    }
  }
}

// A queue without graphics leaves the desktop its own.
bool choose_queue(const Instance& vk, VkPhysicalDevice device, Survey& found) {
  uint32_t count = 0;
  vk.GetPhysicalDeviceQueueFamilyProperties(device, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vk.GetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  for (const VkQueueFlags unwanted : {VkQueueFlags{VK_QUEUE_GRAPHICS_BIT}, VkQueueFlags{0}}) {
    for (uint32_t index = 0; index < count; ++index) {
      if ((families[index].queueFlags & (VK_QUEUE_COMPUTE_BIT | unwanted)) != VK_QUEUE_COMPUTE_BIT) continue;
      found.queue_family = index;
      found.timestamp_bits = families[index].timestampValidBits;
      return true;
    }
  }
  return false;
}

}  // namespace

Features::Features() {
  base.pNext = &of_1_1;
  of_1_1.pNext = &of_1_2;
  of_1_2.pNext = &of_1_3;
}

Survey survey(const Instance& vk, VkPhysicalDevice device) {
  VkPhysicalDeviceProperties basics;
  vk.GetPhysicalDeviceProperties(device, &basics);
  Survey found{.summary = {.name = basics.deviceName, .kind = kind_of(basics.deviceType)}, .limits = basics.limits};
  const auto need = [&](bool is_there, std::string_view what) {
    if (!is_there) found.summary.lacks.append(found.summary.lacks.empty() ? "" : ", ").append(what);
  };
  need(basics.apiVersion >= VK_API_VERSION_1_3, "Vulkan 1.3");
  if (!found.summary.lacks.empty()) return found;

  VkPhysicalDeviceVulkan13Properties of_1_3{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties of_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, &of_1_3};
  VkPhysicalDeviceVulkan11Properties of_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &of_1_2};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &of_1_1};
  vk.GetPhysicalDeviceProperties2(device, &properties);
  found.summary.driver = fmt::format("{} {}", of_1_2.driverName, of_1_2.driverInfo);
  found.identity = fmt::format("{:x}:{:x} {}, {} {:x}", basics.vendorID, basics.deviceID, found.summary.name,
                               found.summary.driver, basics.driverVersion);
  found.largest_allocation = std::min(of_1_1.maxMemoryAllocationSize, of_1_3.maxBufferSize);
  found.can_keep_subnormal_halves = of_1_2.shaderDenormPreserveFloat16 == VK_TRUE &&
                                    of_1_2.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  read_memory(vk, device, found);

  Features features;
  vk.GetPhysicalDeviceFeatures2(device, &features.base);
  features.for_each_needed([&](VkBool32 flag, std::string_view name) { need(flag == VK_TRUE, name); });
  need(std::min(basics.limits.maxComputeWorkGroupInvocations, basics.limits.maxComputeWorkGroupSize[0]) >=
           kWorkgroupThreads,
       "workgroups of 256 threads");
  need(basics.limits.maxComputeSharedMemorySize >= kWorkgroupBytes, "32 KiB of workgroup memory");
  need(choose_queue(vk, device, found), "a compute queue");
  return found;
}

}  // namespace vulkan

VulkanDevices list_vulkan_devices() {
  VulkanDevices list;
  try {
    const vulkan::Instance vk;
    for (VkPhysicalDevice device : vk.physical_devices()) list.devices.push_back(vulkan::survey(vk, device).summary);
    if (list.devices.empty()) list.why_none = "no Vulkan driver found a device";
  } catch (const Error& error) {
    list.why_none = error.what();
  }
  return list;
}

}  // namespace benthic
