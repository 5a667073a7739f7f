#pragma once

#include <string>

#include "server/http/http_error.h"
#include "server/json.h"

// Clients compact their history, retry or give up by these codes and words.
namespace benthic::openai {

// {"error": {"message", "type", "param", "code"}}
std::string error_body(const HttpError& error);
// The `error` of a response that has failed.
Json response_error(const HttpError& error);

}  // namespace benthic::openai
