#include "package/memory_plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"

namespace benthic {
namespace {

// Packing, or a layer's place on a device, is given up sooner than a context this long.
constexpr int kUsefulContext = 8192;

uint64_t room_beside(uint64_t weight_bytes, uint64_t memory) {
  return memory - std::min(memory, weight_bytes + kWorkingBytes);
}

[[noreturn]] void refuse(const Footprint& footprint, const MemoryPlan& plan, int context) {
  const uint64_t state = footprint.state_bytes(context);
  const int fitting = largest_context(footprint, context, room_beside(plan.weight_bytes, plan.usable_bytes));
  std::string remedy = "free some memory or choose a smaller model";
  // Experts in safetensors are joined or cut apart as they load, so they cannot stay in their file.
  if (footprint.mapped_bytes > footprint.packed_bytes / 2 && state <= room_beside(0, plan.usable_bytes)) {
    remedy = "most of these weights cannot run from their file, so write a GGUF file with `benthic quantize`";
  }
  if (plan.placement == Placement::packed) remedy = "leave out --placement packed";
  if (fitting > 0) remedy = fmt::format("use -c {} or less, or 8-bit keys and values (-ctk q8_0 -ctv q8_0)", fitting);
  fail(ErrorKind::out_of_memory,
       "a context of {} tokens needs {}, beside {} for the weights and the program, but only {} of memory is free; {}",
       context, format_bytes(state), format_bytes(plan.weight_bytes + kWorkingBytes), format_bytes(plan.usable_bytes),
       remedy);
}

}  // namespace

int useful_context(int trained_context, int context) {
  return round_up(context > 0 ? context : std::min(trained_context, kUsefulContext), kPageTokens);
}

int largest_context(const Footprint& footprint, int limit, uint64_t bytes) {
  int fits = 0;
  int too_many = divide_up(limit, kPageTokens) + 1;
  while (too_many - fits > 1) {
    const int pages = fits + (too_many - fits) / 2;
    (footprint.state_bytes(pages * kPageTokens) <= bytes ? fits : too_many) = pages;
  }
  return fits * kPageTokens;
}

MemoryPlan plan_memory(const Footprint& footprint, uint64_t memory, int context, std::optional<Placement> placement) {
  const int asked = round_up(context, kPageTokens);
  const int useful = useful_context(footprint.trained_context, context);
  const bool packing_fits = footprint.state_bytes(useful) <= room_beside(footprint.packed_bytes, memory);

  MemoryPlan plan;
  plan.usable_bytes = memory;
  plan.trained_context = footprint.trained_context;
  plan.packed_bytes = footprint.packed_bytes;
  plan.placement = placement.value_or(packing_fits ? Placement::packed : Placement::mapped);
  plan.weight_bytes = plan.placement == Placement::packed ? footprint.packed_bytes : footprint.mapped_bytes;
  const uint64_t room = room_beside(plan.weight_bytes, memory);
  const int least = asked > 0 ? asked : kPageTokens;
  if (footprint.state_bytes(least) > room) refuse(footprint, plan, least);

  // Other programs get a fifth of the room. Mapped weights are fast only while they are in the page cache, so they
  // come before a long context.
  const uint64_t spare = room_beside(footprint.packed_bytes, memory) / 5 * 4;
  const uint64_t share = plan.placement == Placement::packed ? spare : std::max(spare, room / 8);
  plan.state_budget = std::max(share, std::min(footprint.state_bytes(useful), room));
  plan.context = asked > 0 ? asked : largest_context(footprint, footprint.trained_context, plan.state_budget);
  plan.context_bytes = footprint.state_bytes(plan.context);
  return plan;
}

}  // namespace benthic
