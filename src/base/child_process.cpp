#include "base/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/file.h"
#include "base/system.h"

namespace benthic {
namespace {

constexpr double kGraceSeconds = 1;
constexpr int kExitCheckMilliseconds = 200;
constexpr int kPartingCheckMilliseconds = 5;
constexpr int kMostPartingReads = 64;
constexpr const char* kDefaultPath = "/usr/local/bin:/usr/bin:/bin";

// The guard leads the child's process group, and reads a pipe that only we hold open. However we end, the pipe closes
// and the guard ends the group. While it is unreaped, no other group can get the number that we signal.
constexpr const char* kGuardScript = "trap '' HUP INT TERM; read line; kill -s TERM 0; sleep 1; kill -s KILL 0";

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_with_errno("create", "a pipe");
  const Pipe low{Descriptor(ends[0]), Descriptor(ends[1])};
  // If one of our standard streams is closed, an end has its number, which the child's streams would overwrite.
  Pipe pipe{Descriptor(fcntl(ends[0], F_DUPFD_CLOEXEC, 3)), Descriptor(fcntl(ends[1], F_DUPFD_CLOEXEC, 3))};
  if (!pipe.reader || !pipe.writer) fail_with_errno("create", "a pipe");
  return pipe;
}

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

// A stream of -1 is /dev/null. A group of 0 is a new one.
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

// How the process ended, if it has.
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

class ProcessGroup {
 public:
  ProcessGroup()
      : lifeline_(make_pipe()),
        guard_(spawn({"/bin/sh", {"-c", kGuardScript}, {{"PATH", environment("PATH").value_or(kDefaultPath)}}},
                     {lifeline_.reader.number(), -1, -1}, 0)) {}
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  ~ProcessGroup() {
    signal(SIGKILL);
    reap(guard_, 0);
  }

  pid_t number() const { return guard_; }
  void signal(int number) const { kill(-guard_, number); }

 private:
  Pipe lifeline_;
  pid_t guard_;
};

}  // namespace

class ChildProcess::Implementation {
 public:
  Implementation(const ChildCommand& command, ChildListener listener) : listener_(std::move(listener)) {
    Pipe output = make_pipe();
    Pipe errors = make_pipe();
    child_ = spawn(command, {input_.reader.number(), output.writer.number(), errors.writer.number()}, group_.number());
    output_ = std::move(output.reader);
    errors_ = std::move(errors.reader);
    for (const Descriptor* end : {&input_.writer, &wake_.writer}) fcntl(end->number(), F_SETFL, O_NONBLOCK);
    thread_ = std::jthread([this](const std::stop_token& stop) { attend(stop); });
  }

  void write(std::string_view bytes) {
    const std::lock_guard lock(mutex_);
    unwritten_ += bytes;
    wake();
  }

 private:
  void wake() const { [[maybe_unused]] const ssize_t ignored = ::write(wake_.writer.number(), "", 1); }

  bool has_exited() { return ending_ || (ending_ = reap(child_, WNOHANG)); }

  void attend(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { wake(); });
    // The output alone does not tell: a grandchild may hold it open.
    while (!stop.stop_requested() && output_ && !has_exited()) exchange(kExitCheckMilliseconds);
    send();
    input_.writer = {};
    for (const int signal : {SIGTERM, SIGKILL}) {
      const double deadline = seconds_now() + kGraceSeconds;
      while (!has_exited() && seconds_now() < deadline) exchange(kPartingCheckMilliseconds);
      // The child may have left the group.
      if (!ending_ && getpgid(child_) != group_.number()) kill(child_, signal);
      group_.signal(signal);
    }
    if (!ending_) ending_ = reap(child_, 0);
    for (int reads = 0; reads < kMostPartingReads && exchange(0); ++reads) continue;
    listener_.on_end(*ending_);
  }

  // Moves whatever bytes can move within that time. False if none could.
  bool exchange(int milliseconds) {
    std::array<pollfd, 4> waits{{{output_.number(), POLLIN},
                                 {errors_.number(), POLLIN},
                                 {wake_.reader.number(), POLLIN},
                                 {send() ? input_.writer.number() : -1, POLLOUT}}};
    if (poll(waits.data(), waits.size(), milliseconds) <= 0) return false;
    if (waits[0].revents != 0) receive(output_, listener_.on_output);
    if (waits[1].revents != 0) receive(errors_, listener_.on_error_output);
    if (waits[2].revents != 0) receive(wake_.reader, [](std::string_view) {});
    return true;
  }

  // True if bytes are left.
  bool send() {
    const std::lock_guard lock(mutex_);
    if (unwritten_.empty() || !input_.writer) return false;
    const ssize_t count = ::write(input_.writer.number(), unwritten_.data(), unwritten_.size());
    if (count > 0) unwritten_.erase(0, count);
    return !unwritten_.empty();
  }

  static void receive(Descriptor& from, const std::function<void(std::string_view)>& sink) {
    std::array<char, 65536> bytes;
    const ssize_t count = read(from.number(), bytes.data(), bytes.size());
    if (count > 0) return sink({bytes.data(), static_cast<size_t>(count)});
    if (count == 0 || errno != EINTR) from = {};
  }

  ChildListener listener_;
  ProcessGroup group_;
  Pipe input_ = make_pipe();  // both ends stay open, so that a write never raises SIGPIPE
  Pipe wake_ = make_pipe();
  Descriptor output_;
  Descriptor errors_;
  pid_t child_ = 0;
  std::optional<std::string> ending_;
  std::mutex mutex_;
  std::string unwritten_;
  std::jthread thread_;
};

ChildProcess::ChildProcess(const ChildCommand& command, ChildListener listener)
    : implementation_(std::make_unique<Implementation>(command, std::move(listener))) {}
ChildProcess::~ChildProcess() = default;

void ChildProcess::write(std::string_view bytes) { implementation_->write(bytes); }

}  // namespace benthic
