#pragma once

#include <signal.h>

#include <string>

namespace benthic {

// While it lives, Ctrl-C sets a flag and the process goes on. These nest.
class InterruptScope {
 public:
  enum class Mode {
    quiet,         // system calls go on too
    breaks_reads,  // a blocked system call fails with EINTR
    once,          // a second Ctrl-C ends the process
  };

  // Clears the flag.
  explicit InterruptScope(Mode mode);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

  bool interrupted() const;

 private:
  struct sigaction previous_{};
};

bool input_is_terminal();
// Whether the standard input has data, or has ended, within that time.
bool input_is_ready(int milliseconds);
// Whether the standard input is a pipe from another program's standard output, as in a shell's pipeline.
// Other users' programs are not seen.
bool input_has_producer();
// All that is left of the standard input, whatever kind of file it is. A closed one is empty.
std::string read_input();

}  // namespace benthic
