#pragma once

#include <unistd.h>

#include "base/error.h"

namespace benthic {

// The process that made a model, an agent or a job. A child of fork() has their memory but none of their threads, so
// it would wait for ever if it used one, or freed one.
class HomeProcess {
 public:
  bool is_this() const { return getpid() == id_; }
  void require(const char* handle) const {
    if (is_this()) return;
    fail(ErrorKind::invalid_argument, "the {} belongs to the process before fork(); load a model in this one", handle);
  }

 private:
  const pid_t id_ = getpid();
};

template <class Handle>
void free_at_home(Handle* handle) {
  if (handle != nullptr && handle->home.is_this()) delete handle;
}

}  // namespace benthic
