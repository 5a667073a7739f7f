#pragma once

// Starting and reaping processes, for ChildProcess.

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

#include "base/child_process.h"
#include "base/descriptor.h"

namespace benthic {

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe make_pipe();

// `streams` are its input, output and error output, where -1 is /dev/null. A group of 0 is a new one.
pid_t spawn(const ChildCommand& command, const std::array<int, 3>& streams, pid_t group);

// How the process ended, if it has. `options` are waitpid's.
std::optional<std::string> reap(pid_t process, int options);

// A new process group, which outlives neither this object nor this process.
class ProcessGroup {
 public:
  ProcessGroup();
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup();

  pid_t number() const { return guard_; }
  void signal(int number) const;

 private:
  Pipe lifeline_;
  pid_t guard_;
};

}  // namespace benthic
