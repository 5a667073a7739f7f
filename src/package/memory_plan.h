#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "compute/backend.h"

namespace benthic {

// What the models to be loaded would take.
struct Footprint {
  uint64_t packed_bytes = 0;  // resident, with each placement
  uint64_t mapped_bytes = 0;
  int trained_context = 0;
  std::function<uint64_t(int tokens)> state_bytes;  // of one sequence; never falls as it grows
};

struct MemoryPlan {
  Placement placement = Placement::packed;
  int context = 0;  // a whole number of pages
  int trained_context = 0;
  uint64_t weight_bytes = 0;   // resident
  uint64_t packed_bytes = 0;   // what the weights take, or would take, packed
  uint64_t context_bytes = 0;  // for one full context
  uint64_t state_budget = 0;   // for all sequences and the prefix cache
  uint64_t usable_bytes = 0;   // what the plan had to fit in
};

// Set aside for the program, the tokenizer and a step's scratch rows.
inline constexpr uint64_t kWorkingBytes = uint64_t{150} << 20;

// Chooses what is not given: packed weights if they fit beside a useful context, and the largest context up to the
// trained one. A `context` of 0 is not given. Throws, naming what would fit, if `memory` is too small.
MemoryPlan plan_memory(const Footprint& footprint, uint64_t memory, int context, std::optional<Placement> placement);

}  // namespace benthic
