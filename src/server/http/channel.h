#pragma once

#include <string>
#include <string_view>

#include "base/socket.h"

namespace benthic {

// A client's connection, as bytes with deadlines. It belongs to one thread, apart from wake() and shut_down().
class Channel {
 public:
  Channel(Socket socket, double timeout_seconds) : socket_(std::move(socket)), timeout_seconds_(timeout_seconds) {}

  const std::string& peer() const { return socket_.peer(); }

  // What has arrived and has not been consumed.
  std::string_view input() const { return input_; }
  void consume(size_t bytes) { input_.erase(0, bytes); }
  // Adds to the input. False if nothing comes within that time. Throws Disconnected at the end.
  bool receive(double seconds);

  // Throws Disconnected if the client has gone, or reads nothing for the whole timeout.
  void send(std::string_view bytes);

  // As in Exchange.
  void wait(double seconds);
  void wake() const { wakeup_.raise(); }

  // Ends the output, and discards input for a moment. To close with input unread would reset the connection, and a
  // client that is still sending might never see the response.
  void linger();
  void shut_down() const { socket_.shut_down(); }

 private:
  Socket socket_;
  Wakeup wakeup_;
  double timeout_seconds_;
  std::string input_;
};

}  // namespace benthic
