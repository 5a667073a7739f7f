#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "base/socket.h"
#include "server/http/channel.h"
#include "server/http/site.h"

namespace benthic {

// Listens from the moment that it is made, with a thread for each connection. Until open(), every request gets 503.
class HttpServer {
 public:
  // Throws if it cannot listen.
  explicit HttpServer(HttpOptions options);
  ~HttpServer() { close(); }

  // Such as "http://127.0.0.1:8080".
  std::string address() const;
  bool is_loopback() const { return listener_.is_loopback(); }
  const HttpOptions& options() const { return site_.options; }

  // The router must last until close().
  void open(const Router& router) { site_.router = &router; }
  // From now on, only GET is answered.
  void drain() { site_.draining = true; }
  bool is_draining() const { return site_.draining; }
  // Ends every connection, and waits for the handlers.
  void close();

  int requests_under_way() const { return site_.requests; }
  int connections() const;
  ResponseCounts responses();

 private:
  struct Connection {
    std::unique_ptr<Channel> channel;  // null once the thread has nothing left to do
    bool is_surplus = false;
    std::thread thread;
  };

  void accept_connections();
  void start_connection(Socket socket);
  void run(Connection& connection);
  void join_finished();

  Site site_;
  Listener listener_;
  Wakeup closing_;

  mutable std::mutex mutex_;
  std::list<Connection> connections_;
  int served_ = 0;
  int surplus_ = 0;
  std::thread acceptor_;
};

}  // namespace benthic
