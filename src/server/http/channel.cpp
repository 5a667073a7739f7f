#include "server/http/channel.h"

#include <array>

#include "base/system.h"
#include "server/http/http_error.h"

namespace benthic {
namespace {

constexpr size_t kReadBytes = 32 << 10;
constexpr double kLingerSeconds = 2;

[[noreturn]] void throw_gone() { throw Disconnected("the client went away"); }

}  // namespace

bool Channel::receive(double seconds) {
  if (!socket_.wait(Socket::Until::readable, seconds)) return false;
  std::array<char, kReadBytes> buffer;
  const std::optional<size_t> size = socket_.receive(buffer);
  if (!size) throw_gone();
  input_.append(buffer.data(), *size);
  return true;
}

void Channel::send(std::string_view bytes) {
  while (true) {
    const std::optional<size_t> size = socket_.send(bytes);
    if (!size) throw_gone();
    bytes.remove_prefix(*size);
    if (bytes.empty()) return;
    if (!socket_.wait(Socket::Until::writable, timeout_seconds_)) throw Disconnected("the client stopped reading");
  }
}

void Channel::wait(double seconds) {
  if (socket_.wait(Socket::Until::closed, seconds, &wakeup_)) throw_gone();
  wakeup_.lower();
}

void Channel::linger() {
  socket_.stop_sending();
  std::array<char, kReadBytes> buffer;
  const double deadline = seconds_now() + kLingerSeconds;
  while (seconds_now() < deadline && socket_.wait(Socket::Until::readable, deadline - seconds_now())) {
    if (!socket_.receive(buffer)) return;
  }
}

}  // namespace benthic
