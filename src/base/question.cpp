#include "base/question.h"

#include <fcntl.h>
#include <poll.h>
#include <termios.h>

#include <cerrno>

#include "base/descriptor.h"

namespace benthic {
namespace {

constexpr int kLookMilliseconds = 50;

bool show(const Descriptor& terminal, std::string_view text) {
  return write_all(terminal.number(), std::as_bytes(std::span(text))) == text.size();
}

}  // namespace

std::optional<std::string> ask_at_terminal(std::string_view question, const std::function<bool()>& gives_up) {
  const Descriptor terminal(open("/dev/tty", O_RDWR | O_CLOEXEC));
  if (!terminal || tcgetpgrp(terminal.number()) != getpgrp()) return std::nullopt;
  tcflush(terminal.number(), TCIFLUSH);
  if (!show(terminal, question)) return std::nullopt;
  for (std::string answer; !gives_up();) {
    pollfd input{.fd = terminal.number(), .events = POLLIN};
    if (poll(&input, 1, kLookMilliseconds) <= 0) continue;
    char byte = 0;
    if (read(terminal.number(), &byte, 1) != 1) break;
    if (byte == '\n' || byte == '\r') return answer;
    answer += byte;
  }
  show(terminal, "\n");
  return "";
}

}  // namespace benthic
