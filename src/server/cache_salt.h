#pragma once

#include <string>
#include <string_view>

namespace benthic {

struct HttpRequest;

// The salt that keeps a tenant's cache, stored responses and status apart: the body's cache_salt or the header
// X-Cache-Salt. A gateway sets the header for its clients, so a body that contradicts it is refused.
std::string cache_salt_of(const HttpRequest& request, std::string_view in_body = "");

}  // namespace benthic
