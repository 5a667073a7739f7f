#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/http/exchange.h"
#include "server/http/options.h"

namespace benthic {

// Decides who may use the server. Each check throws an HttpError that names the remedy.
class Guards {
 public:
  // Throws if an allowed host or origin is not written as one.
  explicit Guards(const HttpOptions& options);

  // A site can point its own name at this machine, and the browser then counts the server as part of that site. The
  // Host header gives it away.
  void check_host(const HttpRequest& request) const;
  // Returns the origin, if the request comes from a page.
  std::optional<std::string_view> check_origin(const HttpRequest& request) const;
  // The time that it takes does not depend on how much of a key is right.
  void check_key(const HttpRequest& request) const;

 private:
  using Digest = std::array<unsigned char, 32>;

  static Digest digest_of(std::string_view key);
  bool is_key(std::string_view text) const;

  std::vector<std::string> hosts_;
  std::vector<std::string> origins_;
  std::vector<Digest> keys_;
};

}  // namespace benthic
