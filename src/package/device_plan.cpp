#include "package/device_plan.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"

namespace benthic {
namespace {

// A draft model or an encoder pushes the main model's weights off the device only if it takes less than this share.
constexpr int kCompanionDivisor = 4;

struct Shares {
  double device = 0;
  double cpu = 0;
};

// Pools draw on one budget in any proportion, so each side must be ready for the pool of which it has the most.
Shares state_shares(const StateLayout& layout, int cpu_layers) {
  Shares most;
  const auto count = [&](size_t unit_bytes, const std::vector<LayerPart>& parts) {
    if (unit_bytes == 0) return;
    size_t on_cpu = 0;
    for (size_t index = 0; index < parts.size(); ++index) {
      const size_t end = index + 1 < parts.size() ? parts[index + 1].offset : unit_bytes;
      if (parts[index].layer < cpu_layers) on_cpu += end - parts[index].offset;
    }
    const double share = static_cast<double>(on_cpu) / static_cast<double>(unit_bytes);
    most = {std::max(most.device, 1 - share), std::max(most.cpu, share)};
  };
  for (const PageGroup& group : layout.groups) count(group.page_bytes, group.parts);
  count(layout.slot_bytes, layout.slot_parts);
  return most;
}

uint64_t scaled(uint64_t bytes, double factor) {
  constexpr double kBeyondAnyMemory = 1e18;
  return static_cast<uint64_t>(std::min(std::ceil(static_cast<double>(bytes) * factor), kBeyondAnyMemory));
}

// What one way of placing things takes on each side.
class Load {
 public:
  Load(const DeviceFootprint& footprint, const Offload& offload)
      : footprint_(footprint), has_draft_(offload.has_draft) {
    shares_ = state_shares(footprint.layout, offload.split.cpu_layers);
    add(footprint.head, true);
    add(footprint.draft, offload.has_draft);
    add(footprint.encoder, offload.has_encoder);
    for (int index = 0; const DeviceFootprint::Layer& layer : footprint.layers) {
      add(layer.rest, index >= offload.split.cpu_layers);
      add(layer.experts, index >= std::max(offload.split.cpu_layers, offload.split.cpu_expert_layers));
      ++index;
    }
  }

  // `device` is what is there, and the others what is not.
  const WeightBytes& weights() const { return weights_; }
  uint64_t state(int tokens) const { return footprint_.state_bytes(tokens) + footprint_.draft_state_bytes(tokens); }
  uint64_t device_state(int tokens) const { return state_of(tokens, shares_.device, has_draft_); }
  uint64_t cpu_state(int tokens) const { return state_of(tokens, shares_.cpu, !has_draft_); }
  uint64_t on_device(int tokens) const { return weights_.device + device_state(tokens); }

 private:
  void add(const WeightBytes& part, bool is_on_device) {
    weights_ += is_on_device ? WeightBytes{part.device, 0, 0} : WeightBytes{0, part.packed, part.mapped};
  }

  uint64_t state_of(int tokens, double share, bool with_draft) const {
    return scaled(footprint_.state_bytes(tokens), share) + (with_draft ? footprint_.draft_state_bytes(tokens) : 0);
  }

  const DeviceFootprint& footprint_;
  bool has_draft_;
  Shares shares_;
  WeightBytes weights_{.device = kDeviceSlack};
};

class Planner {
 public:
  Planner(const DeviceFootprint& footprint, uint64_t memory, const DeviceMemory& device, int context)
      : footprint_(footprint),
        layers_(static_cast<int>(footprint.layers.size())),
        memory_(memory),
        is_shared_(device.is_shared),
        capacity_(is_shared_ ? std::min(device.free_bytes, memory - std::min(memory, kWorkingBytes))
                             : device.free_bytes),
        context_(context),
        useful_(useful_context(footprint.trained_context, context)) {}

  Offload as_given(int gpu_layers, int cpu_expert_layers) const {
    const int cpu_layers = std::clamp(layers_ - (gpu_layers - 1), 0, layers_);
    const int least = context_ > 0 ? useful_ : kPageTokens;
    const Offload offload = with_companions(normalized({cpu_layers, cpu_expert_layers}), capacity_);
    const uint64_t needed = Load(footprint_, offload).on_device(least);
    if (needed <= capacity_) return offload;
    const std::optional<Offload> fitting = fullest(std::nullopt);
    fail(ErrorKind::out_of_memory, "{} and a context of {} tokens need {} on the device, but only {} is free; {}",
         flags_for(offload.split, footprint_.layers.size()), least, format_bytes(needed), format_bytes(capacity_),
         fitting ? fmt::format("leave out -ngl, or use {}", flags_for(fitting->split, footprint_.layers.size()))
                 : "use --device cpu");
  }

  std::optional<Offload> fullest(std::optional<int> cpu_expert_layers) const {
    uint64_t capacity = capacity_;
    // What is left of a model that is larger than memory runs from the page cache, which needs room too.
    if (is_shared_ && Load(footprint_, {}).on_device(useful_) + kWorkingBytes > memory_) {
      capacity = std::min(capacity, memory_ / 2);
    }
    for (int moved = cpu_expert_layers ? layers_ : 0; moved <= 2 * layers_; ++moved) {
      const Split split = normalized({std::max(moved - layers_, 0), cpu_expert_layers.value_or(moved)});
      Offload offload = with_companions(split, capacity);
      if (Load(footprint_, offload).on_device(useful_) > capacity) continue;
      offload.is_forced = split != normalized({0, cpu_expert_layers.value_or(0)});
      return offload;
    }
    return std::nullopt;
  }

  MemoryPlan plan(Offload offload, std::optional<Placement> placement) const {
    const Load load(footprint_, offload);
    const WeightBytes& weights = load.weights();
    // Never 0, which would fit beside anything.
    const auto host_state = [&](int tokens) {
      return std::max<uint64_t>(is_shared_ ? load.state(tokens) : load.cpu_state(tokens), 1);
    };
    MemoryPlan plan = plan_memory({weights.packed, weights.mapped, footprint_.trained_context, host_state},
                                  memory_ - (is_shared_ ? weights.device : 0), context_, placement);

    // A tenth of the room is left to the desktop.
    const uint64_t room = capacity_ - weights.device;
    const uint64_t device_budget = std::max(room / 10 * 9, std::min(load.device_state(useful_), room));
    const Footprint on_device{.state_bytes = [&](int tokens) { return load.device_state(tokens); }};
    plan.context = largest_context(on_device, plan.context, device_budget);

    // The engine has one budget, of which each side gets its share.
    const uint64_t whole = load.state(plan.context);
    const auto whole_budget = [&](uint64_t budget, uint64_t part) {
      return scaled(budget, static_cast<double>(whole) / static_cast<double>(std::max<uint64_t>(part, 1)));
    };
    offload.weight_bytes = weights.device;
    offload.context_bytes = load.device_state(plan.context);
    offload.usable_bytes = capacity_;
    plan.state_budget = std::max(whole, std::min(whole_budget(plan.state_budget, host_state(plan.context)),
                                                 whole_budget(device_budget, offload.context_bytes)));
    plan.context_bytes = whole;
    plan.offload = offload;
    return plan;
  }

 private:
  // Splits that place every tensor alike are made equal, so that they share their cache entries.
  Split normalized(Split split) const {
    int& experts = split.cpu_expert_layers;
    experts = std::clamp(experts, split.cpu_layers, layers_);
    while (experts > split.cpu_layers && footprint_.layers[experts - 1].experts.device == 0) --experts;
    return split;
  }

  Offload with_companions(const Split& split, uint64_t capacity) const {
    Offload offload{.split = split};
    if (Load(footprint_, offload).on_device(useful_) <= capacity) return offload;
    offload.has_draft = footprint_.draft.device + footprint_.draft_state_bytes(useful_) <= capacity / kCompanionDivisor;
    offload.has_encoder = footprint_.encoder.device <= capacity / kCompanionDivisor;
    return offload;
  }

  const DeviceFootprint& footprint_;
  const int layers_;
  const uint64_t memory_;
  const bool is_shared_;
  const uint64_t capacity_;
  const int context_;
  const int useful_;
};

}  // namespace

std::string flags_for(const Split& split, size_t layers) {
  const std::string flags = fmt::format("-ngl {}", layers + 1 - split.cpu_layers);
  return split.cpu_expert_layers > split.cpu_layers ? fmt::format("{} -ncmoe {}", flags, split.cpu_expert_layers)
                                                    : flags;
}

std::optional<MemoryPlan> plan_devices(const DeviceFootprint& footprint, uint64_t memory, const DeviceMemory& device,
                                       const DeviceOptions& options, int context, std::optional<Placement> placement) {
  if (options.gpu_layers == 0) return std::nullopt;
  const Planner planner(footprint, memory, device, context);
  const std::optional<Offload> offload =
      options.gpu_layers ? planner.as_given(*options.gpu_layers, options.cpu_expert_layers.value_or(0))
                         : planner.fullest(options.cpu_expert_layers);
  if (!offload) return std::nullopt;
  return planner.plan(*offload, placement);
}

}  // namespace benthic
