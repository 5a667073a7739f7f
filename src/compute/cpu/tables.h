#pragma once

#include <string_view>

#include "compute/cpu/kernels.h"

namespace benthic::cpu {

// The table of that name or, for an empty one, the fastest. Throws if this processor cannot run it.
const KernelTable& choose_table(std::string_view name);

// Whether a table gives the scalar table's bits on a small sample of every kind of kernel.
bool passes_self_check(const KernelTable& table, const KernelTable& scalar);

}  // namespace benthic::cpu
