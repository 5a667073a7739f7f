#pragma once

#include <exception>

#include "base/error.h"
#include "compute/backend.h"

namespace benthic {

// What a back end throws when work that was enqueued earlier may have been lost.
class DeviceError : public Error {
 public:
  using Error::Error;
};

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
