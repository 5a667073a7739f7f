#pragma once

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

// For tests that look into a cache folder, or spoil it.

namespace benthic {

// The files below a folder whose names start so, sorted.
inline std::vector<std::filesystem::path> files_below(const std::filesystem::path& folder, std::string_view start) {
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && entry.path().filename().native().starts_with(start)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

inline void flip_bit(const std::filesystem::path& path, uint64_t offset) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
  file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ 1));
}

}  // namespace benthic
