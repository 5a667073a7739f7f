#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "memory/layout.h"
#include "package/devices.h"
#include "package/memory_plan.h"

namespace benthic {

// What some weights take in each place where they could be.
struct WeightBytes {
  uint64_t device = 0;
  uint64_t packed = 0;
  uint64_t mapped = 0;

  WeightBytes& operator+=(const WeightBytes& more) {
    return *this = {device + more.device, packed + more.packed, mapped + more.mapped};
  }
};

// What the models to be loaded would take, in the parts that can be placed.
struct DeviceFootprint {
  struct Layer {
    WeightBytes experts;
    WeightBytes rest;
  };

  std::vector<Layer> layers;
  // On the device, each of these three includes the scratch rows of its network.
  WeightBytes head;  // and whatever else belongs to no layer
  WeightBytes draft;
  WeightBytes encoder;

  int trained_context = 0;
  StateLayout layout;  // only the layers' shares of it matter
  // As in Footprint. The first is the main model's alone.
  std::function<uint64_t(int tokens)> state_bytes;
  std::function<uint64_t(int tokens)> draft_state_bytes = [](int) { return 0; };
};

struct DeviceMemory {
  uint64_t free_bytes = 0;
  bool is_shared = false;  // it comes out of the host's
};

// Set aside on a device for pipelines, staging and the unused ends of the allocator's blocks.
inline constexpr uint64_t kDeviceSlack = uint64_t{384} << 20;

// Such as "-ngl 49 -ncmoe 20".
std::string flags_for(const Split& split, size_t layers);

// As plan_memory, with as much on the device as fits there beside a useful context. Experts leave it before whole
// layers do. Gives nothing if not even the output head fits. Throws, naming what would fit, if the options ask for more
// than does.
std::optional<MemoryPlan> plan_devices(const DeviceFootprint& footprint, uint64_t memory, const DeviceMemory& device,
                                       const DeviceOptions& options, int context, std::optional<Placement> placement);

}  // namespace benthic
