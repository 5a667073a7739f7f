#include "server/openai/errors.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace benthic::openai {
namespace {

// LiteLLM and OpenCode know an overflow by its first words.
std::string message_of(const HttpError& error) {
  if (!error.overflow()) return error.what();
  return fmt::format(
      "This model's maximum context length is {} tokens. However, the prompt has {}. Shorten it, or start the "
      "server with a larger -c.",
      error.overflow()->limit, error.overflow()->size());
}

Json code_of(const HttpError& error) {
  if (error.overflow()) return "context_length_exceeded";
  if (error.status() == 401) return "invalid_api_key";
  if (error.status() == 503) return "server_is_overloaded";
  if (error.status() >= 500) return "server_error";
  if (error.status() == 404 && error.field() == "model") return "model_not_found";
  if (error.field() == "previous_response_id") return "previous_response_not_found";
  return nullptr;
}

}  // namespace

std::string error_body(const HttpError& error) {
  const Json details = {{"message", message_of(error)},
                        {"type", error.status() >= 500 ? "server_error" : "invalid_request_error"},
                        {"param", error.field().empty() ? Json() : Json(error.field())},
                        {"code", code_of(error)}};
  return dump({{"error", details}});
}

Json response_error(const HttpError& error) {
  // Codex retries every code that it does not know, so a fault of the request must have this one.
  const Json code = code_of(error);
  return {{"code", code.is_null() ? Json("invalid_prompt") : code}, {"message", message_of(error)}};
}

}  // namespace benthic::openai
