#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "compute/backend.h"

namespace benthic {

// What a model that is otherwise on a device leaves to the CPU. The output head is on the device.
struct Split {
  int cpu_layers = 0;         // the first layers, with their state
  int cpu_expert_layers = 0;  // the first layers whose routed experts are there, even if the rest of the layer is not

  bool operator==(const Split&) const = default;
};

// What a GGUF tensor's name says of it.
struct TensorRole {
  std::optional<int> layer;
  bool is_experts = false;
};

TensorRole role_of(std::string_view tensor_name);

// One model on two back ends, which must outlive it. An op runs where its matrix or its store is. Any other op runs on
// the device if one of its inputs was computed there, so the choice depends on nothing but the model and the split.
// Stores must be in pools, and a mapped placement applies to the CPU's matrices alone.
std::unique_ptr<Backend> make_split_backend(Backend& device, Backend& cpu, const Split& split);

}  // namespace benthic
