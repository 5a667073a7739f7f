#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "models/registry.h"
#include "package/device_plan.h"

namespace benthic {

// A network's stack of rows starts at this size, all of which a device commits.
inline constexpr uint64_t kFirstScratchBytes = uint64_t{64} << 20;

// The CPU's back end, the chosen device's, and what each network runs on.
class Backends {
 public:
  // Throws if a device is named and cannot be opened.
  Backends(const DeviceOptions& options, int threads);

  Backend& cpu() const { return *cpu_; }
  // Null if the CPU is to do everything.
  Backend* device() const { return device_.get(); }
  // As it was listed before it was opened.
  const VulkanDevice& device_facts() const { return facts_; }

  // The main model's part of a footprint, for one sequence and steps of up to `batch_tokens`. There must be a device.
  DeviceFootprint measure(const Checkpoint& checkpoint, const ModelOptions& options, int batch_tokens) const;
  // plan_devices() for this device. If the device was not named and cannot take the model, it gives nothing, and
  // adopt() says why.
  std::optional<MemoryPlan> plan(const std::function<DeviceFootprint()>& footprint, uint64_t memory, int context,
                                 std::optional<Placement> placement);
  // Settles what the three below give, with a notice of whatever memory kept off the device.
  void adopt(const MemoryPlan& plan);

  Backend& model() const { return split_ ? *split_ : on_device_if(true); }
  Backend& draft() const { return on_device_if(offload_.has_draft); }
  Backend& encoder() const { return on_device_if(offload_.has_encoder); }
  // A device cannot run weights from their file.
  Placement placement_on(const Backend& backend, Placement planned) const {
    return &backend == device() ? Placement::packed : planned;
  }
  // The layers on the device, as -ngl counts them.
  int gpu_layers() const { return device_ ? layers_ + 1 - offload_.split.cpu_layers : 0; }

 private:
  Backend& on_device_if(bool wanted) const { return device_ && wanted ? *device_ : *cpu_; }

  DeviceOptions options_;
  bool is_named_ = false;
  std::unique_ptr<Backend> cpu_;
  std::unique_ptr<Backend> device_;
  std::unique_ptr<Backend> split_;
  VulkanDevice facts_;
  std::string refusal_;  // why a device that was found goes unused
  Offload offload_;
  int layers_ = 0;
};

}  // namespace benthic
