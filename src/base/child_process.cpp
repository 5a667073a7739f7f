#include "base/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <optional>
#include <thread>

#include "base/spawn.h"
#include "base/system.h"

namespace benthic {
namespace {

constexpr double kGraceSeconds = 1;
constexpr int kExitCheckMilliseconds = 200;
constexpr int kPartingCheckMilliseconds = 5;
constexpr int kMostPartingReads = 64;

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
