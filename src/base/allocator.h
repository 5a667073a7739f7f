#pragma once

namespace benthic {

// Makes the C library give large blocks back to the system when they are freed. Otherwise it keeps the buffers that
// pages pass through on their way to disk, which are tens of megabytes each. For programs, not libraries, to call.
void return_large_blocks_when_freed();

}  // namespace benthic
