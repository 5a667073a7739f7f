#pragma once

#include "engine/engine.h"
#include "memory/state_manager.h"

namespace benthic {

// The context and the budgets that an engine's options come to.
struct Sizing {
  int context = 0;
  MemoryOptions memory;
  MemoryOptions draft_memory;
};

// `available` is the memory that the process can still take. Throws if an option is out of range or nothing fits.
Sizing choose_sizing(const Model& model, const EngineOptions& options, uint64_t available);

void check_batch_tokens(int tokens);

}  // namespace benthic
