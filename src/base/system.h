#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace benthic {

// Physical cores that this process may use, given its affinity mask and its control group's quota.
int usable_cores();
// Bytes that this process can still take without swapping, given its control group's limit.
uint64_t available_memory();
uint64_t resident_memory();
std::string processor_name();
bool has_arm_dot_product();

// An environment variable's value; an empty one counts as unset.
std::optional<std::string> environment(const char* name);
// $XDG_CACHE_HOME, or ~/.cache.
std::filesystem::path user_cache_folder();
// $BENTHIC_CACHE, or benthic/ in the user's cache folder. It may not exist yet.
std::filesystem::path benthic_cache_folder();

// Seconds on a clock that never goes back.
double seconds_now();

}  // namespace benthic
