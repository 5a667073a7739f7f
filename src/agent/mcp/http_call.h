#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/mcp/transport.h"

namespace benthic::mcp {

struct HttpRequest {
  std::string method;
  std::string url;
  Headers headers;
  std::string body;
};

// One request, whose response is read as it comes. Destroying it closes the connection.
class HttpCall {
 public:
  // Waits for the start of the response. It follows a redirect only if that keeps the method and the origin, since the
  // headers may be secret.
  HttpCall(HttpRequest request, const Patience& patience);
  ~HttpCall();

  int status() const;
  bool ok() const { return status() / 100 == 2; }
  // Empty if it is absent.
  std::string header(const char* name) const;
  // More of the body, or none at its end. Throws an Error of kind io if the connection broke.
  std::optional<std::string> read();

 private:
  class Transfer;
  std::unique_ptr<Transfer> transfer_;
};

}  // namespace benthic::mcp
