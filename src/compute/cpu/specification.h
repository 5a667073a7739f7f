#pragma once

#include "compute/cpu/kernels.h"

namespace benthic::cpu {

// The scalar table's matrix products: plain loops over the file's rows, which every other table equals bit for bit.
void add_specified_matmuls(KernelTable& table);

}  // namespace benthic::cpu
