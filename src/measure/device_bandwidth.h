#pragma once

#include <cstdint>

#include "compute/backend.h"

namespace benthic {

// The bytes a second that a back end moves, over about this much of its memory: the best of float matrix-vector
// products, and of copies, whose bytes count once as read and once as written.
double measure_device_bandwidth(Backend& backend, uint64_t probe_bytes);

}  // namespace benthic
