#pragma once

#include <unistd.h>

#include <cstdint>

namespace benthic {

// All that the operating system has, in bytes, whether or not it is free.
inline uint64_t physical_memory() { return static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE); }

}  // namespace benthic
