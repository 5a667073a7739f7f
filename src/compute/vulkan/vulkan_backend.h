#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "compute/backend.h"

namespace benthic {

struct VulkanDevice {
  enum class Kind { discrete, integrated, other, software };

  std::string name;
  std::string driver;
  Kind kind = Kind::other;
  uint64_t memory_bytes = 0;
  uint64_t free_bytes = 0;  // all of its memory, if the driver does not say
  std::string lacks;        // what benthic needs and the device has not; empty if it is usable
};

struct VulkanDevices {
  std::vector<VulkanDevice> devices;  // in the loader's order
  std::string why_none;               // set if there are none: no loader, no driver, or a build without Vulkan
};

struct VulkanOptions {
  int device = 0;             // an index into list_vulkan_devices()
  int threads = 0;            // for packing weights; 0 is one per usable core
  uint64_t buffer_limit = 0;  // the size at which tensors and pools are split, if less than the device's own limit
};

VulkanDevices list_vulkan_devices();

// Throws if there is no such device, or it lacks something.
std::unique_ptr<Backend> make_vulkan_backend(const VulkanOptions& options = {});

}  // namespace benthic
