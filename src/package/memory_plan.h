#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "compute/split/split_backend.h"

namespace benthic {

// What the models to be loaded would take.
struct Footprint {
  uint64_t packed_bytes = 0;  // resident, with each placement
  uint64_t mapped_bytes = 0;
  int trained_context = 0;
  std::function<uint64_t(int tokens)> state_bytes;  // of one sequence; never falls as it grows
};

// What is on a device.
struct Offload {
  Split split;
  bool has_draft = true;  // if there is one
  bool has_encoder = true;
  bool is_forced = false;     // memory made the split, and not the user
  uint64_t weight_bytes = 0;  // with scratch rows and slack
  uint64_t context_bytes = 0;
  uint64_t usable_bytes = 0;
};

// With a device, the weights and the usable bytes are the host's, and the state is that of both sides.
struct MemoryPlan {
  Placement placement = Placement::packed;
  int context = 0;  // a whole number of pages
  int trained_context = 0;
  uint64_t weight_bytes = 0;   // resident
  uint64_t packed_bytes = 0;   // what the weights take, or would take, packed
  uint64_t context_bytes = 0;  // for one full context
  uint64_t state_budget = 0;   // for all sequences and the prefix cache
  uint64_t usable_bytes = 0;   // what the plan had to fit in
  std::optional<Offload> offload;
};

// Set aside for the program, the tokenizer and a step's scratch rows.
inline constexpr uint64_t kWorkingBytes = uint64_t{150} << 20;

// The context that weights make room for: the given one, unless that is 0.
int useful_context(int trained_context, int context);
// The longest context of whole pages, up to `limit` tokens, whose state fits in `bytes`. It may be 0.
int largest_context(const Footprint& footprint, int limit, uint64_t bytes);

// Chooses what is not given: packed weights if they fit beside a useful context, and the largest context up to the
// trained one. A `context` of 0 is not given. Throws, naming what would fit, if `memory` is too small.
MemoryPlan plan_memory(const Footprint& footprint, uint64_t memory, int context, std::optional<Placement> placement);

}  // namespace benthic
