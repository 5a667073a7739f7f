#pragma once

#include <cstdint>

// Limits that several front ends check; see docs/limits.md.

namespace benthic {

// Far beyond any model, and small enough that sums of token counts fit in an int.
inline constexpr int kMostTokens = 1 << 28;
inline constexpr int kMostThreads = 1024;
inline constexpr int kLongestDraft = 256;
inline constexpr int64_t kLatestDate = 253'402'300'799;  // the end of the year 9999

}  // namespace benthic
