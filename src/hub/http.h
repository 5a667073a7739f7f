#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace benthic {

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  // names in upper case

  bool ok() const { return status == 200 || status == 206; }
  // Empty if it is absent. The name is in any case.
  std::string header(std::string_view name) const;
};

// Takes the next part of a body, and returns whether it wants more. It may throw.
using BodySink = std::function<bool(const HttpResponse& response, std::span<const std::byte> bytes)>;

// GET requests over a connection that stays open. One thread at a time.
class HttpClient {
 public:
  // The token goes to the scheme, host and port of a request's URL, and to no other that a redirect leads to.
  explicit HttpClient(const std::string& bearer_token);
  ~HttpClient();

  // For each later request: its time from start to end, and the redirects that it may follow.
  void set_limits(double seconds, int redirects);

  // Asks for the bytes from `offset` on, follows redirects, and gives `sink` the body if the response is ok().
  // Throws an Error of kind network if there is no response, or if it stalls or is cut short.
  HttpResponse get(const std::string& url, uint64_t offset, const BodySink& sink);

 private:
  struct Connection;
  std::unique_ptr<Connection> connection_;
};

// Percent-encodes everything in a path but its slashes.
std::string escape_url_path(std::string_view path);

}  // namespace benthic
