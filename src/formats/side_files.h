#pragma once

#include <filesystem>
#include <string>

#include "formats/metadata.h"

// The small files beside a model's weights, such as config.json. They came with a download, so one may be anything.

namespace benthic {

// Throws unless it is a regular file of a plausible size.
std::string read_side_file(const std::filesystem::path& path);
// As metadata_from_json() gives it; empty if there is no such file.
Metadata read_side_json(const std::filesystem::path& path);

}  // namespace benthic
