#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "agent/mcp/transport.h"

namespace benthic::mcp {

// The server found the request's mirrored headers at odds with its body, and did not act on it.
class HeaderMismatch : public Error {
 public:
  explicit HeaderMismatch(const std::string& message) : Error(ErrorKind::invalid_argument, message) {}
};

// One connection to a server, in a version of the protocol that both sides speak. Any thread may use it.
class Session {
 public:
  Session(const ServerConfig& config, const Patience& patience);

  bool is_open() const { return transport_->is_open(); }
  bool has_tools() const { return has_tools_; }
  // Whether requests carry the headers of mirrored_headers.h.
  bool mirrors_headers() const { return is_stateless_ && is_http_; }

  // The result, which is an object. Throws if the server gives an error. If patience runs out, the server is told.
  Json request(const std::string& method, JsonObject parameters, const Patience& patience, Headers headers = {});

 private:
  void discover(const Json& refusal, const Patience& patience);
  Json exchange(const std::string& method, JsonObject parameters, const Patience& patience, Headers headers);
  void cancel(int64_t id);

  const bool is_http_;
  const std::unique_ptr<Transport> transport_;
  bool is_stateless_ = false;
  bool has_tools_ = false;
  std::atomic<int64_t> last_id_ = 0;
};

}  // namespace benthic::mcp
