#include "server/http/guards.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "base/socket.h"
#include "server/http/http_error.h"
#include "server/http/text.h"

namespace benthic {
namespace {

constexpr size_t kMostQuoted = 100;

bool admits(const std::vector<std::string>& allowed, std::string_view value) {
  return std::ranges::any_of(allowed, [&](const std::string& one) { return one == "*" || one == value; });
}

// Without the port, the brackets of an IPv6 address or a final dot.
std::string name_in(std::string_view authority) {
  std::string name = lower_case(authority);
  if (name.starts_with('[')) return name.substr(1, name.find(']') - 1);
  name = name.substr(0, name.find(':'));
  if (name.ends_with('.')) name.pop_back();
  return name;
}

std::string checked_host(const std::string& host) {
  if (host.empty() || host.find('/') != std::string::npos || (host != "*" && host.find('*') != std::string::npos)) {
    fail(ErrorKind::invalid_argument, "the allowed host '{}' must be * or a name such as host.docker.internal", host);
  }
  return name_in(host);
}

std::string checked_origin(const std::string& given) {
  std::string origin = lower_case(given);
  if (origin.ends_with('/')) origin.pop_back();
  if (origin == "*" || origin == "null") return origin;
  const size_t scheme_end = origin.find("://");
  if (scheme_end == std::string::npos || origin.find_first_of("/*", scheme_end + 3) != std::string::npos) {
    fail(ErrorKind::invalid_argument, "the allowed origin '{}' must be * or of the form http://localhost:3000", given);
  }
  return origin;
}

std::string_view bearer_token(std::string_view authorization) {
  constexpr std::string_view kScheme = "bearer ";
  if (lower_case(authorization.substr(0, kScheme.size())) != kScheme) return authorization;
  return trim_blanks(authorization.substr(kScheme.size()));
}

}  // namespace

Guards::Guards(const HttpOptions& options) : hosts_{"localhost"} {
  if (!is_ip_address(options.host)) hosts_.push_back(name_in(options.host));
  for (const std::string& host : options.allowed_hosts) hosts_.push_back(checked_host(host));
  for (const std::string& origin : options.allowed_origins) origins_.push_back(checked_origin(origin));
  for (const std::string& key : options.api_keys) keys_.push_back(digest_of(key));
}

void Guards::check_host(const HttpRequest& request) const {
  // Only HTTP/1.0 may leave it out, and no browser does.
  const std::optional<std::string_view> host = request.header("host");
  if (!host) return;
  const std::string name = name_in(*host);
  if (is_ip_address(name) || name.ends_with(".localhost") || admits(hosts_, name)) return;
  throw HttpError(403, fmt::format("this server does not answer to the name '{0}'; start it with --allow-host {0}",
                                   printable(name, kMostQuoted)));
}

std::optional<std::string_view> Guards::check_origin(const HttpRequest& request) const {
  const std::optional<std::string_view> given = request.header("origin");
  if (!given) return std::nullopt;
  const std::string origin = lower_case(*given);
  const std::string host = lower_case(request.header("host").value_or(""));
  if (origin == "http://" + host || origin == "https://" + host || admits(origins_, origin)) return given;
  throw HttpError(403, fmt::format("pages from '{0}' may not use this server; start it with --allow-origin {0}",
                                   printable(origin, kMostQuoted)));
}

void Guards::check_key(const HttpRequest& request) const {
  if (keys_.empty()) return;
  const std::optional<std::string_view> authorization = request.header("authorization");
  const std::optional<std::string_view> api_key = request.header("x-api-key");
  if ((authorization && is_key(bearer_token(*authorization))) || (api_key && is_key(*api_key))) return;
  if (authorization || api_key) throw HttpError(401, "the API key is wrong");
  throw HttpError(401, "this server needs an API key; send it as 'Authorization: Bearer KEY' or 'x-api-key: KEY'");
}

Guards::Digest Guards::digest_of(std::string_view key) {
  Digest digest{};
  BENTHIC_CHECK(SHA256(reinterpret_cast<const unsigned char*>(key.data()), key.size(), digest.data()) != nullptr);
  return digest;
}

// Digests have one length, so the keys' lengths stay hidden too.
bool Guards::is_key(std::string_view text) const {
  const Digest digest = digest_of(text);
  bool found = false;
  for (const Digest& key : keys_) found |= CRYPTO_memcmp(key.data(), digest.data(), digest.size()) == 0;
  return found;
}

}  // namespace benthic
