#include "server/http/http_server.h"

#include <exception>

#include "base/log.h"
#include "server/http/connection.h"

namespace benthic {
namespace {

// Connections over the limit that may be getting their refusal at once. Any more are just closed.
constexpr int kMostSurplus = 128;

}  // namespace

HttpServer::HttpServer(HttpOptions options)
    : site_(std::move(options)),
      listener_(site_.options.host, site_.options.port),
      acceptor_([this] { accept_connections(); }) {}

std::string HttpServer::address() const {
  const std::string& host = site_.options.host;
  return fmt::format("http://{}:{}", host.find(':') == std::string::npos ? host : "[" + host + "]", listener_.port());
}

void HttpServer::close() {
  if (!acceptor_.joinable()) return;
  closing_.raise();
  acceptor_.join();
  {
    const std::lock_guard lock(mutex_);
    for (const Connection& connection : connections_) {
      if (connection.channel) connection.channel->shut_down();
    }
  }
  for (Connection& connection : connections_) connection.thread.join();
  connections_.clear();
}

int HttpServer::connections() const {
  const std::lock_guard lock(mutex_);
  return served_;
}

ResponseCounts HttpServer::responses() {
  const std::lock_guard lock(site_.mutex);
  return site_.responses;
}

void HttpServer::accept_connections() {
  while (std::optional<Socket> socket = listener_.accept(closing_)) {
    try {
      start_connection(std::move(*socket));
    } catch (const std::exception& error) {
      notice("a connection was dropped: {}", error.what());
    }
    join_finished();
  }
}

void HttpServer::start_connection(Socket socket) {
  const std::lock_guard lock(mutex_);
  if (served_ >= site_.options.connections && surplus_ >= kMostSurplus) return;
  // It joins the list only once nothing can fail.
  std::list<Connection> added(1);
  Connection& connection = added.front();
  connection.channel = std::make_unique<Channel>(std::move(socket), site_.options.timeout_seconds);
  connection.is_surplus = served_ >= site_.options.connections;
  connection.thread = std::thread([this, &connection] { run(connection); });
  ++(connection.is_surplus ? surplus_ : served_);
  connections_.splice(connections_.end(), added);
}

void HttpServer::run(Connection& connection) {
  try {
    (connection.is_surplus ? refuse_connection : serve_connection)(*connection.channel, site_);
  } catch (const std::exception& error) {
    notice("a connection was dropped: {}", error.what());
  }
  const std::lock_guard lock(mutex_);
  connection.channel.reset();
  --(connection.is_surplus ? surplus_ : served_);
}

void HttpServer::join_finished() {
  const std::lock_guard lock(mutex_);
  connections_.remove_if([](Connection& connection) {
    if (connection.channel) return false;
    connection.thread.join();
    return true;
  });
}

}  // namespace benthic
