#include "base/console.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "base/file.h"
#include "base/whole_input.h"

namespace benthic {
namespace {

std::atomic<bool> interrupt_flag = false;

void note_interrupt(int) { interrupt_flag = true; }

}  // namespace

InterruptScope::InterruptScope(Mode mode) {
  interrupt_flag = false;
  struct sigaction action{};
  action.sa_handler = note_interrupt;
  if (mode != Mode::breaks_reads) action.sa_flags |= SA_RESTART;
  if (mode == Mode::once) action.sa_flags |= SA_RESETHAND;
  sigaction(SIGINT, &action, &previous_);
}

InterruptScope::~InterruptScope() { sigaction(SIGINT, &previous_, nullptr); }

bool InterruptScope::interrupted() const { return interrupt_flag; }

bool input_is_terminal() { return isatty(STDIN_FILENO) == 1; }

bool input_is_ready(int milliseconds) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, milliseconds) > 0;
}

bool input_has_producer() {
  struct stat input{};
  if (fstat(STDIN_FILENO, &input) != 0 || !S_ISFIFO(input.st_mode)) return false;
  std::error_code problem;
  for (std::filesystem::directory_iterator entry("/proc", problem), end; entry != end; entry.increment(problem)) {
    struct stat output{};
    if (stat((entry->path() / "fd/1").c_str(), &output) != 0) continue;
    if (output.st_dev == input.st_dev && output.st_ino == input.st_ino) return true;
  }
  return false;
}

std::string read_input() {
  std::string bytes;
  char buffer[1 << 16];
  while (true) {
    const ssize_t size = read(STDIN_FILENO, buffer, sizeof(buffer));
    if (size > 0) {
      check_whole_input_size(bytes.size() + size, "the standard input");
      bytes.append(buffer, size);
    } else if (size == 0 || errno == EBADF) {
      return bytes;
    } else if (errno == EAGAIN) {
      input_is_ready(-1);
    } else if (errno != EINTR) {
      fail_with_errno("read", "the standard input");
    }
  }
}

}  // namespace benthic
