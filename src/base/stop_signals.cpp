#include "base/stop_signals.h"

#include <atomic>
#include <cerrno>

#include "base/error.h"

namespace benthic {
namespace {

std::atomic<const Wakeup*> current = nullptr;

void note_signal(int) {
  const int saved = errno;
  if (const Wakeup* arrived = current) arrived->raise();
  errno = saved;
}

void handle(int signal, void (*handler)(int), struct sigaction& previous) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, &previous);
}

}  // namespace

StopSignals::StopSignals() {
  BENTHIC_CHECK(current == nullptr);
  current = &arrived_;
  handle(SIGINT, note_signal, previous_interrupt_);
  handle(SIGTERM, note_signal, previous_terminate_);
  handle(SIGPIPE, SIG_IGN, previous_pipe_);
}

StopSignals::~StopSignals() {
  sigaction(SIGINT, &previous_interrupt_, nullptr);
  sigaction(SIGTERM, &previous_terminate_, nullptr);
  sigaction(SIGPIPE, &previous_pipe_, nullptr);
  current = nullptr;
}

bool StopSignals::wait(double seconds) const {
  if (!arrived_.wait(seconds)) return false;
  arrived_.lower();
  return true;
}

}  // namespace benthic
