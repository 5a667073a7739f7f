#include <nlohmann/json.hpp>

#include "server/http/router.h"
#include "server/json.h"

namespace benthic {
namespace {

const char* type_for(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 404) return "not_found_error";
  if (status == 503) return "overloaded_error";
  return status >= 500 ? "api_error" : "invalid_request_error";
}

}  // namespace

std::string general_error_body(const HttpError& error) {
  Json details = {{"message", error.what()}, {"type", type_for(error.status())}, {"code", nullptr}};
  if (error.overflow()) details["code"] = "context_length_exceeded";
  if (error.status() == 503) details["code"] = "server_is_overloaded";
  return dump({{"type", "error"}, {"error", std::move(details)}});
}

}  // namespace benthic
