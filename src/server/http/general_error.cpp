#include <nlohmann/json.hpp>

#include "server/http/error_type.h"
#include "server/http/router.h"
#include "server/json.h"

namespace benthic {

std::string general_error_body(const HttpError& error) {
  Json details = {{"message", error.what()}, {"type", error_type(error.status())}, {"code", nullptr}};
  if (error.overflow()) details["code"] = "context_length_exceeded";
  if (error.status() == 503) details["code"] = "server_is_overloaded";
  return dump({{"type", "error"}, {"error", std::move(details)}});
}

}  // namespace benthic
