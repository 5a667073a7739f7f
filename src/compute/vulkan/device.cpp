#include "compute/vulkan/device.h"

#include "base/error.h"

namespace benthic::vulkan {

Device::Device(int index) {
  const std::vector<VkPhysicalDevice> devices = vk.physical_devices();
  if (index < 0 || index >= std::ssize(devices)) {
    fail(ErrorKind::not_found, "there is no Vulkan device {}: the drivers found {}; see --list-devices", index,
         devices.size());
  }
  facts = survey(vk, devices[index]);
  if (!facts.summary.lacks.empty()) {
    fail(ErrorKind::unsupported, "the device {} lacks {}; update its driver, or use --device cpu", facts.summary.name,
         facts.summary.lacks);
  }

  Features features;
  features.for_each_needed([](VkBool32& flag, std::string_view /*name*/) { flag = VK_TRUE; });
  const float priority = 1;
  const VkDeviceQueueCreateInfo queues{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                       .queueFamilyIndex = facts.queue_family,
                                       .queueCount = 1,
                                       .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.base,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queues};
  check(vk.CreateDevice(devices[index], &info, nullptr, &handle), "starting");
  vk.GetDeviceQueue(handle, facts.queue_family, 0, &queue);
}

Device::~Device() { vk.DestroyDevice(handle, nullptr); }

void Device::check(VkResult result, std::string_view doing) {
  if (result >= VK_SUCCESS) return;
  is_lost_ = is_lost_ || result == VK_ERROR_DEVICE_LOST;
  check_not_lost();
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY) {
    fail(ErrorKind::out_of_memory,
         "the device {} ran out of memory while {} ({}); use a shorter context (-c) or fewer layers on it (-ngl)",
         facts.summary.name, doing, result_name(result));
  }
  fail(ErrorKind::io, "the device {} failed while {} ({}); --device cpu does without it", facts.summary.name, doing,
       result_name(result));
}

void Device::check_not_lost() const {
  if (!is_lost_) return;
  fail(ErrorKind::io, "the device {} was lost (VK_ERROR_DEVICE_LOST); restart benthic, or use --device cpu",
       facts.summary.name);
}

}  // namespace benthic::vulkan
