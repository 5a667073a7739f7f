#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace benthic {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor();

  int number() const { return number_; }

 private:
  int number_;
};

// A flag that ends a wait. Any thread may raise it, and so may a signal handler.
class Wakeup {
 public:
  Wakeup();

  void raise() const;
  void lower() const;
  // Whether it is raised within that time, which may be infinite.
  bool wait(double seconds) const;
  int number() const { return descriptor_.number(); }

 private:
  Descriptor descriptor_;
};

// A TCP connection that sends without delay. Only wait() blocks.
class Socket {
 public:
  enum class Until { readable, writable, closed };

  Socket(Descriptor descriptor, std::string peer) : descriptor_(std::move(descriptor)), peer_(std::move(peer)) {}

  // The other end's IP address.
  const std::string& peer() const { return peer_; }

  // False if the time ran out or `wakeup` was raised first. A broken connection ends any wait with true.
  bool wait(Until until, double seconds, const Wakeup* wakeup = nullptr) const;
  // How many bytes moved, which may be 0. Nothing if the connection has ended.
  std::optional<size_t> receive(std::span<char> out) const;
  std::optional<size_t> send(std::string_view bytes) const;

  void stop_sending() const;
  // Ends the connection, and with it any wait on another thread.
  void shut_down() const;

 private:
  Descriptor descriptor_;
  std::string peer_;
};

class Listener {
 public:
  // Listens on each address of `host`; "::" takes IPv4 too. Port 0 is any free one.
  Listener(const std::string& host, int port);

  int port() const { return port_; }
  bool is_loopback() const { return is_loopback_; }
  // Waits for a connection. Nothing once `stop` is raised.
  std::optional<Socket> accept(const Wakeup& stop) const;

 private:
  std::vector<Descriptor> descriptors_;
  int port_;
  bool is_loopback_ = true;
};

// Whether this is an IPv4 or IPv6 address, and not a name.
bool is_ip_address(const std::string& text);
// Lets the process open as many files as its hard limit allows.
void raise_open_file_limit();

}  // namespace benthic
