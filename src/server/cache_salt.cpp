#include "server/cache_salt.h"

#include <fmt/core.h>

#include "server/http/exchange.h"
#include "server/http/http_error.h"

namespace benthic {
namespace {

constexpr size_t kLongestSalt = 1024;

}  // namespace

std::string cache_salt_of(const HttpRequest& request, std::string_view in_body) {
  const std::string_view salt = request.header("x-cache-salt").value_or(in_body);
  if (!in_body.empty() && in_body != salt) {
    throw HttpError(400, "cache_salt differs from the header X-Cache-Salt; send only one of them", "cache_salt");
  }
  if (salt.size() > kLongestSalt) {
    throw HttpError(400, fmt::format("cache_salt is over {} bytes", kLongestSalt), "cache_salt");
  }
  return std::string(salt);
}

}  // namespace benthic
