#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace benthic {

struct ChildCommand {
  std::string program;  // without a slash, it is sought on the PATH of `environment`
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;  // the whole of it
  std::filesystem::path folder;                    // by default, ours
};

// All are called on one thread of the ChildProcess's own, and must not throw.
struct ChildListener {
  std::function<void(std::string_view)> on_output;
  std::function<void(std::string_view)> on_error_output;
  // Once, last, with words such as "exited with status 3". A child that closes its output is ended.
  std::function<void(const std::string&)> on_end;
};

// Another program, behind pipes. It has its own process group, so Ctrl-C does not reach it. Nothing in that group
// outlives this object or this process, even if this process is killed.
class ChildProcess {
 public:
  // Throws if the program cannot be started.
  ChildProcess(const ChildCommand& command, ChildListener listener);
  // Closes its input. If it goes on, SIGTERM follows after a second, and SIGKILL after another.
  ~ChildProcess();

  // Queues bytes for its input, and never waits. Any thread may call it.
  void write(std::string_view bytes);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace benthic
