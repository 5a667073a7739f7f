#pragma once

#include <cstddef>
#include <filesystem>

#include "agent/tool_registry.h"

namespace benthic {

// Adds read_file, list_files and search_files, which see only what is under `root`. Each keeps its result within about
// `result_bytes`, and says how to get the rest. For a model that `sees`, read_file shows images too. Throws if `root`
// is not a folder.
void add_file_tools(ToolRegistry& tools, const std::filesystem::path& root, size_t result_bytes, bool sees = false);

}  // namespace benthic
