#pragma once

#include <string_view>

#include "base/error.h"

namespace benthic {

// Whether JSON, which starts with ASCII, was saved as UTF-16 or UTF-32, as Windows PowerShell does.
inline bool looks_wide(std::string_view json) {
  if (json.starts_with("\xFF\xFE") || json.starts_with("\xFE\xFF")) return true;
  const std::string_view start = json.substr(0, 4);
  return start.size() == 4 && start.substr(0, 2).find('\0') != std::string_view::npos &&
         start.find('{') != std::string_view::npos;
}

// For a model's JSON files, which no other program reads in those encodings either.
inline void refuse_wide_json(std::string_view json, std::string_view name) {
  if (looks_wide(json)) fail(ErrorKind::malformed, "{} is in UTF-16 or UTF-32; save it as UTF-8", name);
}

}  // namespace benthic
