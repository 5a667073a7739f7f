#pragma once

#include <signal.h>

#include "base/socket.h"

namespace benthic {

// While it lives, SIGINT and SIGTERM raise a flag and the process goes on, as it does if its log's pipe closes.
// One at a time.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  // Whether a signal comes within that time, which may be infinite. Each signal counts for one wait.
  bool wait(double seconds) const;

 private:
  Wakeup arrived_;
  struct sigaction previous_interrupt_{};
  struct sigaction previous_terminate_{};
  struct sigaction previous_pipe_{};
};

}  // namespace benthic
