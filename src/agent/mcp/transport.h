#pragma once

#include <cmath>
#include <memory>
#include <stop_token>
#include <string>

#include "agent/json.h"
#include "agent/mcp/config.h"
#include "base/error.h"

// The messages of errors here go on from "the MCP server 'NAME' ", as in "exited with status 3".
namespace benthic::mcp {

constexpr size_t kLargestMessage = 64 << 20;
// The version in which each request stands alone.
constexpr const char* kStatelessVersion = "2026-07-28";

// How long an answer is awaited.
class Patience {
 public:
  explicit Patience(std::stop_token stop, double seconds = INFINITY);

  const std::stop_token& stop() const { return stop_; }
  double seconds_left() const;
  bool is_over() const { return stop_.stop_requested() || seconds_left() <= 0; }
  // Throws, with ErrorKind::cancelled if a stop was requested.
  [[noreturn]] void give_up() const;

 private:
  std::stop_token stop_;
  double seconds_;
  double start_;
};

// The server has forgotten us, and did not act on the request.
class SessionExpired : public Error {
 public:
  SessionExpired() : Error(ErrorKind::network, "ended the session") {}
};

// One connection's JSON-RPC messages. Any thread may use it.
class Transport {
 public:
  virtual ~Transport() = default;

  // The response, which has a "result" or an "error". Meanwhile it answers the server's own requests.
  virtual Json exchange(const Json& request, const Headers& headers, const Patience& patience) = 0;
  virtual void notify(const Json& notification, const Patience& patience) = 0;
  // False once no request can succeed.
  virtual bool is_open() const = 0;
  // For the messages that follow. Not while any is under way.
  virtual void set_version(const std::string& /*version*/) {}
};

std::unique_ptr<Transport> stdio_transport(const ServerConfig& config);
std::unique_ptr<Transport> http_transport(const ServerConfig& config);

// The JSON-RPC messages in a text, which may be a batch. None if it is anything else.
JsonArray messages_in(std::string_view text);
bool is_response(const Json& message);
// Our response to a server's request. Undefined for any other message.
Json response_to(const Json& message);

// The start of a server's text, fit for a notice.
std::string excerpt(std::string_view text);

}  // namespace benthic::mcp
