#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace benthic {

struct HttpOptions {
  std::string host = "127.0.0.1";
  int port = 8080;  // 0 is any free one

  std::vector<std::string> api_keys;  // with none, no route needs one
  // Beside localhost, `host` and IP addresses. "*" admits all.
  std::vector<std::string> allowed_hosts;
  // Beside the server's own, such as "http://localhost:3000". "*" admits all.
  std::vector<std::string> allowed_origins;

  uint64_t body_bytes = 32 << 20;
  int connections = 1024;
  // For a client to send a request's head, and for each pause in sending its body or in reading the response.
  double timeout_seconds = 30;
  double idle_seconds = 120;  // between requests
};

}  // namespace benthic
