#include "server/anthropic/routes.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "server/anthropic/request.h"
#include "server/anthropic/response.h"
#include "server/http/error_type.h"
#include "server/http/router.h"
#include "server/service.h"

namespace benthic {
namespace {

std::string error_body(const HttpError& error) {
  std::string message = error.what();
  // Coding agents compact their history when they see these very words.
  if (const auto& overflow = error.overflow()) {
    const int most = std::min(overflow->limit, overflow->tokens - 1);  // a full context leaves no room to reply
    message = fmt::format("prompt is too long: {} tokens > {} maximum", overflow->tokens, most);
  }
  const char* type = error.status() == 413 ? "request_too_large" : error_type(error.status());
  return dump({{"type", "error"}, {"error", {{"type", type}, {"message", message}}}});
}

void create_message(Service& service, Exchange& exchange) {
  const Json json = parse_body(exchange.request().body);
  const Field body(json);
  Job job = anthropic::read_job(body, service, exchange);
  const anthropic::ResponseOptions options{.model = service.name(),
                                           .prompt_tokens = static_cast<int>(job.prompt.tokens.size()),
                                           .omits_thinking = body["thinking"]["display"].text_or("") == "omitted"};
  const auto respond = body["stream"].boolean_or(false) ? anthropic::stream_message : anthropic::send_message;
  Generation generation = service.start(std::move(job), exchange);
  respond(generation, options, exchange);
}

void count_tokens(const Service& service, Exchange& exchange) {
  const Json json = parse_body(exchange.request().body);
  const Job job = anthropic::read_job(Field(json), service, exchange);
  exchange.send_json(dump({{"input_tokens", job.count_prompt_tokens()}}));
}

}  // namespace

void add_anthropic_routes(Router& router, Service& service) {
  const ErrorFormat errors{error_body, "error"};
  router.post("/v1/messages", std::bind_front(create_message, std::ref(service)), errors);
  router.post("/v1/messages/count_tokens", std::bind_front(count_tokens, std::cref(service)), errors);
}

}  // namespace benthic
