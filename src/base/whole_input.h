#pragma once

#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "base/log.h"

namespace benthic {

// For a file or a pipe that is read into memory whole. It may be a model that was named by mistake, or never end.
inline void check_whole_input_size(uint64_t bytes, std::string_view name) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 30;
  if (bytes <= kMostBytes) return;
  fail(ErrorKind::invalid_argument, "{} is over {}, which is the limit for text; check the path, or split it", name,
       format_bytes(kMostBytes));
}

}  // namespace benthic
