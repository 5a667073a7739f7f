#pragma once

#include <span>
#include <string_view>

namespace benthic {

struct PageFile {
  std::string_view name;
  std::string_view bytes;
};

// Its definition is written by embed.cmake.
std::span<const PageFile> page_files();

}  // namespace benthic
