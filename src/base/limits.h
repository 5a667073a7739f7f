#pragma once

#include <cstdint>

// Limits that several front ends check; see docs/limits.md.

namespace benthic {

inline constexpr int kMostThreads = 1024;
inline constexpr int kLongestDraft = 256;
inline constexpr int64_t kLatestDate = 253'402'300'799;  // the end of the year 9999

}  // namespace benthic
