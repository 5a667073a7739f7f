#include "base/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cerrno>
#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/system.h"

namespace benthic {
namespace {

constexpr const char* kDefaultPath = "/usr/local/bin:/usr/bin:/bin";

// The guard leads the child's process group, and reads a pipe that only we hold open. However we end, the pipe closes
// and the guard ends the group. While it is unreaped, no other group can get the number that we signal.
constexpr const char* kGuardScript = "trap '' HUP INT TERM; read line; kill -s TERM 0; sleep 1; kill -s KILL 0";

std::string find_program(const ChildCommand& command) {
  if (command.program.find('/') != std::string::npos) return command.program;
  const auto path = command.environment.find("PATH");
  std::istringstream folders(path == command.environment.end() ? kDefaultPath : path->second);
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::filesystem::path file = std::filesystem::path(folder) / command.program;
    std::error_code ignored;
    if (access(file.c_str(), X_OK) == 0 && is_regular_file(file, ignored)) return absolute(file);
  }
  fail(ErrorKind::not_found, "there is no program '{}' on the PATH; install it, or give its path", command.program);
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("create", "a pipe");
  const Pipe low{Descriptor(ends[0]), Descriptor(ends[1])};
  // If one of our standard streams is closed, an end has its number, which the child's streams would overwrite.
  Pipe pipe{Descriptor(fcntl(ends[0], F_DUPFD_CLOEXEC, 3)), Descriptor(fcntl(ends[1], F_DUPFD_CLOEXEC, 3))};
  if (!pipe.reader || !pipe.writer) fail_with_errno("create", "a pipe");
  return pipe;
}

pid_t spawn(const ChildCommand& command, const std::array<int, 3>& streams, pid_t group) {
  const std::string program = find_program(command);
  if (std::error_code ignored; !command.folder.empty() && !is_directory(command.folder, ignored)) {
    fail(ErrorKind::not_found, "cannot start {} in {}: there is no such folder", program, command.folder.string());
  }
  std::vector<std::string> arguments{program};
  arguments.insert(arguments.end(), command.arguments.begin(), command.arguments.end());
  std::vector<std::string> variables;
  for (const auto& [name, value] : command.environment) variables.push_back(name + "=" + value);
  const std::vector<char*> argument_pointers = pointers_to(arguments);
  const std::vector<char*> variable_pointers = pointers_to(variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < 3; ++number) {
    if (streams[number] < 0) posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_RDWR, 0);
    if (streams[number] >= 0) posix_spawn_file_actions_adddup2(&actions, streams[number], number);
  }
#if __GLIBC__ > 2 || (__GLIBC__ == 2 && __GLIBC_MINOR__ >= 34)
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);  // libraries open some without O_CLOEXEC
#endif
  if (!command.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, command.folder.c_str());

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int problem =
      posix_spawn(&child, program.c_str(), &actions, &attributes, argument_pointers.data(), variable_pointers.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = problem;
  if (problem != 0) fail_with_errno("start", program);
  return child;
}

std::optional<std::string> reap(pid_t process, int options) {
  int status = 0;
  pid_t reaped = 0;
  do {
    reaped = waitpid(process, &status, options);
  } while (reaped < 0 && errno == EINTR);
  if (reaped == 0) return std::nullopt;
  if (reaped < 0) return "ended";  // SIGCHLD is ignored, so the status is lost
  if (WIFSIGNALED(status)) return fmt::format("was ended by signal {}", WTERMSIG(status));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

ProcessGroup::ProcessGroup()
    : lifeline_(make_pipe()),
      guard_(spawn({"/bin/sh", {"-c", kGuardScript}, {{"PATH", environment("PATH").value_or(kDefaultPath)}}},
                   {lifeline_.reader.number(), -1, -1}, 0)) {}

ProcessGroup::~ProcessGroup() {
  signal(SIGKILL);
  reap(guard_, 0);
}

void ProcessGroup::signal(int number) const { kill(-guard_, number); }

}  // namespace benthic
