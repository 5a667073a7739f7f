#pragma once

#include <cstdint>
#include <filesystem>

#include "formats/checkpoint.h"

// Checks of a file that long work will end by writing.

namespace benthic {

// Throws if the two paths, links followed, are one file.
void refuse_overwriting(const std::filesystem::path& output, const std::filesystem::path& input);
// The same for each of a model's files.
void refuse_overwriting(const std::filesystem::path& output, const Checkpoint& model);
// Throws if the disk of `output` has less than `bytes` free.
void check_room(const std::filesystem::path& output, uint64_t bytes);

}  // namespace benthic
