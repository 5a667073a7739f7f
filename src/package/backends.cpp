#include "package/backends.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/physical_memory.h"
#include "compute/cpu/cpu_backend.h"
#include "engine/engine.h"

namespace benthic {
namespace {

// An integrated GPU with more memory than the host has was given its own by the firmware.
bool shares_memory(const VulkanDevice& device) {
  if (device.kind == VulkanDevice::Kind::integrated) return device.memory_bytes <= physical_memory();
  return device.kind == VulkanDevice::Kind::software;
}

// A device commits whole buffers: a network's stack of rows, the outgrown one or the back end's own
// workspace, and the logits.
uint64_t working_bytes(const ModelPlan& plan, int batch_tokens) {
  constexpr uint64_t kLogitsBytes = uint64_t{32} << 20;
  int64_t widest = 0;
  for (const Tensor& matrix : plan.matrices) {
    if (role_of(matrix.name).layer) widest = std::max({widest, matrix.shape[0], matrix.shape[1]});
  }
  const uint64_t step = sizeof(float) * batch_tokens * (2 * widest + 6 * int64_t{plan.facts.hidden_size});
  return std::max(kFirstScratchBytes, 2 * step) + 2 * step + kLogitsBytes;
}

}  // namespace

Backends::Backends(const DeviceOptions& options, int threads)
    : options_(options), cpu_(make_cpu_backend({.threads = threads})) {
  const DeviceName name = device_name_of(options);
  is_named_ = name.kind == DeviceName::Kind::vulkan;
  if (name.kind == DeviceName::Kind::cpu || options.gpu_layers == 0) return;
  const VulkanDevices found = list_vulkan_devices();
  const std::optional<int> index = choose_device(name, found);
  if (!index) return;
  facts_ = found.devices[*index];
  try {
    device_ = make_vulkan_backend({.device = *index, .threads = threads});
  } catch (const Error& error) {
    if (is_named_) throw;
    refusal_ = error.what();
  }
}

DeviceFootprint Backends::measure(const Checkpoint& checkpoint, const ModelOptions& options, int batch_tokens) const {
  // A split's pages are as large as either side needs.
  const ModelPlan plan = plan_model(checkpoint, *make_split_backend(*device_, *cpu_, {}), options);
  DeviceFootprint footprint{.trained_context = plan.facts.trained_context, .layout = plan.layout};
  footprint.state_bytes = [layout = plan.layout, batch_tokens](int tokens) {
    return sequence_bytes(layout, tokens, batch_tokens);
  };
  footprint.layers.resize(plan.facts.layers);
  uint64_t small_rows = plan.resident_bytes;
  for (const Tensor& matrix : plan.matrices) {
    const auto [layer, is_experts] = role_of(matrix.name);
    WeightBytes* part = &footprint.head;
    if (layer) part = is_experts ? &footprint.layers[*layer].experts : &footprint.layers[*layer].rest;
    const uint64_t on_device = device_->matrix_bytes(matrix, Placement::packed);
    *part += {on_device, cpu_->matrix_bytes(matrix, Placement::packed), cpu_->matrix_bytes(matrix, Placement::mapped)};
    small_rows -= on_device;
  }
  footprint.head += {small_rows + working_bytes(plan, batch_tokens), small_rows, small_rows};
  return footprint;
}

std::optional<MemoryPlan> Backends::plan(const std::function<DeviceFootprint()>& footprint, uint64_t memory,
                                         int context, std::optional<Placement> placement) {
  if (!device_) return std::nullopt;
  try {
    const DeviceFootprint measured = footprint();
    layers_ = static_cast<int>(measured.layers.size());
    const DeviceMemory room{facts_.free_bytes, shares_memory(facts_)};
    std::optional<MemoryPlan> plan = plan_devices(measured, memory, room, options_, context, placement);
    if (plan) return plan;
    fail(ErrorKind::out_of_memory, "{} has too little free memory for any part of the model{}", facts_.name,
         is_named_ ? "; use --device cpu" : "");
  } catch (const Error& error) {
    // If the fault is the model's, the CPU's plan meets it too.
    if (is_named_ || options_.gpu_layers) throw;
    refusal_ = error.what();
    return std::nullopt;
  }
}

void Backends::adopt(const MemoryPlan& plan) {
  if (!plan.offload) {
    device_.reset();
    if (!refusal_.empty()) return notice("the model runs on the CPU: {}", refusal_);
    if (options_.gpu_layers > 0) notice("-ngl has no effect here: the model runs on the CPU");
    return;
  }
  offload_ = *plan.offload;
  if (offload_.split != Split()) split_ = make_split_backend(*device_, *cpu_, offload_.split);
  const std::string free = format_bytes(offload_.usable_bytes);
  if (offload_.is_forced) {
    notice("the model does not fit in the device's {}, so it runs on {} ({})", free, split_->description(),
           flags_for(offload_.split, layers_));
  }
  if (!offload_.has_draft) notice("the draft model runs on the CPU, to leave the device's {} to the main one", free);
  if (!offload_.has_encoder) notice("the vision encoder runs on the CPU, to leave the device's {} to the model", free);
}

}  // namespace benthic
