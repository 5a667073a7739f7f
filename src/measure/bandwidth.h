#pragma once

#include <cstdint>

#include "compute/backend.h"
#include "memory/layout.h"

namespace benthic {

inline constexpr uint64_t kBandwidthProbeRoom = uint64_t{5} << 28;  // 1 GiB, and a margin

// The fastest that these threads read 1 GiB, over 1 to 16 streams each, in bytes a second. Gives 0, and a notice, if
// that much memory is not free.
double measure_bandwidth(int threads);

// The bytes of keys, values and recurrent state that a token with `visible` tokens in sight reads. A sparse layer
// reads every index key, and the keys and values of at most `sparse_budget` tokens.
uint64_t state_bytes_read(const StateLayout& layout, const Backend& backend, int visible, int sparse_budget);

}  // namespace benthic
