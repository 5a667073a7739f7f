#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "compute/vulkan/vulkan_backend.h"

// Which device a model runs on.

namespace benthic {

inline constexpr int kAllLayers = std::numeric_limits<int>::max();

struct DeviceOptions {
  std::string device;  // auto, cpu, vulkan or vulkan:N; empty is $BENTHIC_DEVICE, or else auto
  // The output head counts as a layer, and goes first; then the last layers. By default, as many as fit.
  std::optional<int> gpu_layers;
  // The first layers whose experts stay on the CPU. By default none if `gpu_layers` is set, and else as few as can be.
  std::optional<int> cpu_expert_layers;

  bool operator==(const DeviceOptions&) const = default;
};

struct DeviceName {
  enum class Kind { automatic, cpu, vulkan };

  Kind kind = Kind::automatic;
  std::optional<int> index;
};

// It also takes llama.cpp's spellings, "none" and "Vulkan0". Throws if the text is no such name.
DeviceName parse_device_name(std::string_view text);
// From the options, or else the environment.
DeviceName device_name_of(const DeviceOptions& options);

// An index into the list, or none for the CPU. A discrete GPU comes before an integrated one, and a larger before a
// smaller. `auto` takes no software device. Throws if Vulkan is named and there is no such usable device.
std::optional<int> choose_device(const DeviceName& name, const VulkanDevices& found);

// A line for each device of this machine.
std::string describe_devices();

}  // namespace benthic
