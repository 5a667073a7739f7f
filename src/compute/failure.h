#pragma once

#include <exception>

#include "compute/backend.h"

namespace benthic {

// For clearing up, where no result is wanted: nothing is in flight afterwards. Returns what the back end threw, if
// anything.
inline std::exception_ptr finish_quietly(Backend& backend) noexcept {
  try {
    backend.finish();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace benthic
