#pragma once

namespace benthic {

// The `type` of an error with this status, as Anthropic names it. llama.cpp has the same names below 500.
inline const char* error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 404) return "not_found_error";
  if (status == 503) return "overloaded_error";
  return status >= 500 ? "api_error" : "invalid_request_error";
}

}  // namespace benthic
