#include "base/question.h"

#include <fcntl.h>
#include <poll.h>
#include <termios.h>

#include <cerrno>

#include "base/descriptor.h"

namespace benthic {
namespace {

constexpr int kLookMilliseconds = 50;

bool write_all(const Descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.number(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace

std::optional<std::string> ask_at_terminal(std::string_view question, const std::function<bool()>& gives_up) {
  const Descriptor terminal(open("/dev/tty", O_RDWR | O_CLOEXEC));
  if (!terminal || tcgetpgrp(terminal.number()) != getpgrp()) return std::nullopt;
  tcflush(terminal.number(), TCIFLUSH);
  if (!write_all(terminal, question)) return std::nullopt;
  for (std::string answer; !gives_up();) {
    pollfd input{.fd = terminal.number(), .events = POLLIN};
    if (poll(&input, 1, kLookMilliseconds) <= 0) continue;
    char byte = 0;
    if (read(terminal.number(), &byte, 1) != 1) break;
    if (byte == '\n' || byte == '\r') return answer;
    answer += byte;
  }
  write_all(terminal, "\n");
  return "";
}

}  // namespace benthic
