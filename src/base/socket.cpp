#include "base/socket.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <memory>
#include <set>
#include <system_error>

#include "base/error.h"
#include "base/system.h"

namespace benthic {
namespace {

constexpr double kLongestPollSeconds = 3600;
// The pause after accept() found the process out of descriptors or memory.
constexpr double kShortageSeconds = 0.1;

std::string describe(int error) { return std::generic_category().message(error); }

// Whether any is ready within that time. Signals do not cut the wait short.
bool poll_for(std::span<pollfd> watched, double seconds) {
  const double deadline = seconds_now() + seconds;
  do {
    const double left = std::clamp(deadline - seconds_now(), 0.0, kLongestPollSeconds);
    if (poll(watched.data(), watched.size(), static_cast<int>(std::ceil(left * 1000))) > 0) return true;
  } while (seconds_now() < deadline);
  return false;
}

void set_option(int descriptor, int level, int name, int value) {
  setsockopt(descriptor, level, name, &value, sizeof(value));
}

struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);

  sockaddr* generic() { return reinterpret_cast<sockaddr*>(&storage); }
  in_port_t& port() {
    if (storage.ss_family == AF_INET) return reinterpret_cast<sockaddr_in*>(&storage)->sin_port;
    return reinterpret_cast<sockaddr_in6*>(&storage)->sin6_port;
  }
  std::string text() {
    std::array<char, NI_MAXHOST> host{};
    getnameinfo(generic(), size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    return host.data();
  }
};

std::vector<Address> resolve(const std::string& host) {
  const addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &found); error != 0) {
    fail(ErrorKind::network, "cannot listen on '{}': {}; give --host an address of this machine", host,
         gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  std::vector<Address> addresses;
  std::set<std::string> seen;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    Address address{.size = entry->ai_addrlen};
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
    if (seen.insert(address.text()).second) addresses.push_back(address);
  }
  return addresses;
}

// Leaves the port that was bound in `address`, or on failure the reason in errno.
bool listen_on(const Descriptor& descriptor, Address& address) {
  const int number = descriptor.number();
  if (number < 0) return false;
  set_option(number, SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.storage.ss_family == AF_INET6) set_option(number, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  return bind(number, address.generic(), address.size) == 0 && listen(number, SOMAXCONN) == 0 &&
         getsockname(number, address.generic(), &address.size) == 0;
}

bool may_retry(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Wakeup::Wakeup() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (number() < 0) fail(ErrorKind::io, "cannot make an event descriptor: {}", describe(errno));
}

void Wakeup::raise() const { eventfd_write(number(), 1); }

void Wakeup::lower() const {
  eventfd_t count = 0;
  eventfd_read(number(), &count);
}

bool Wakeup::wait(double seconds) const {
  std::array watched{pollfd{.fd = number(), .events = POLLIN}};
  return poll_for(watched, seconds);
}

bool Socket::wait(Until until, double seconds, const Wakeup* wakeup) const {
  const short events = until == Until::readable ? POLLIN : until == Until::writable ? POLLOUT : POLLRDHUP;
  std::array watched{pollfd{.fd = descriptor_.number(), .events = events},
                     pollfd{.fd = wakeup != nullptr ? wakeup->number() : -1, .events = POLLIN}};
  return poll_for(watched, seconds) && watched[0].revents != 0;
}

std::optional<size_t> Socket::receive(std::span<char> out) const {
  const ssize_t size = recv(descriptor_.number(), out.data(), out.size(), 0);
  if (size > 0) return size;
  if (size < 0 && may_retry(errno)) return 0;
  return std::nullopt;
}

std::optional<size_t> Socket::send(std::string_view bytes) const {
  const ssize_t size = ::send(descriptor_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (size >= 0) return size;
  if (may_retry(errno)) return 0;
  return std::nullopt;
}

void Socket::stop_sending() const { shutdown(descriptor_.number(), SHUT_WR); }

void Socket::shut_down() const { shutdown(descriptor_.number(), SHUT_RDWR); }

Listener::Listener(const std::string& host, int port) : port_(port) {
  int error = 0;
  for (Address& address : resolve(host)) {
    address.port() = htons(port_);
    Descriptor descriptor(socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!listen_on(descriptor, address)) {
      error = errno;
      // A name such as localhost may have an address in a family that this machine lacks.
      if (error == EAFNOSUPPORT || error == EADDRNOTAVAIL) continue;
      fail(ErrorKind::network, "cannot listen on port {} of {}: {}; choose another with --port", port_, host,
           describe(error));
    }
    port_ = ntohs(address.port());
    const std::string text = address.text();
    is_loopback_ = is_loopback_ && (text.starts_with("127.") || text == "::1");
    descriptors_.push_back(std::move(descriptor));
  }
  if (descriptors_.empty()) {
    fail(ErrorKind::network, "cannot listen on '{}': {}; give --host an address of this machine", host,
         describe(error));
  }
}

std::optional<Socket> Listener::accept(const Wakeup& stop) const {
  std::vector<pollfd> watched{{.fd = stop.number(), .events = POLLIN}};
  for (const Descriptor& descriptor : descriptors_) watched.push_back({.fd = descriptor.number(), .events = POLLIN});
  while (true) {
    poll_for(watched, INFINITY);
    if (watched[0].revents != 0) return std::nullopt;
    const int ready = std::ranges::find_if(watched, [](const pollfd& one) { return one.revents != 0; })->fd;
    Address peer;
    Descriptor accepted(accept4(ready, peer.generic(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (accepted.number() >= 0) {
      set_option(accepted.number(), IPPROTO_TCP, TCP_NODELAY, 1);
      return Socket(std::move(accepted), peer.text());
    }
    if (!may_retry(errno) && errno != ECONNABORTED) stop.wait(kShortageSeconds);
  }
}

bool is_ip_address(const std::string& text) {
  in6_addr address{};
  return inet_pton(AF_INET, text.c_str(), &address) == 1 || inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

void raise_open_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace benthic
