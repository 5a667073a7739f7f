#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compute/backend.h"

namespace benthic {

struct CpuOptions {
  int threads = 0;  // 0 is one per usable core
  std::string isa;  // a kernel table's name; empty is $BENTHIC_ISA, or else the fastest that works here
};

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options = {});

// The kernel tables that this processor can run, from "scalar" to the fastest.
std::vector<std::string> usable_isas();

}  // namespace benthic
