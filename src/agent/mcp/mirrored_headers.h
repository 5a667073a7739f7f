#pragma once

#include <string>
#include <string_view>

#include "agent/json.h"
#include "agent/mcp/config.h"

// From version 2026-07-28 on, HTTP headers repeat parts of a request's body.
namespace benthic::mcp {

// The text as it is if a header can carry it, or else "=?base64?...?=".
std::string header_value(std::string_view text);

// An Mcp-Param header for each argument whose schema has "x-mcp-header". Throws if the schema misuses that keyword,
// whatever the arguments are.
Headers argument_headers(const Json& schema, const Json& arguments);

}  // namespace benthic::mcp
