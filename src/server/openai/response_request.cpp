#include "server/openai/response_request.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "server/cache_salt.h"
#include "server/common_fields.h"
#include "server/openai/fields.h"
#include "server/openai/response_input.h"
#include "server/openai/response_store.h"
#include "server/openai/tools.h"
#include "server/openai/truncation.h"
#include "server/service.h"

namespace benthic::openai {
namespace {

// Ignoring one of these would give an answer to some other request.
void refuse_unsupported(const Field& body) {
  if (body["background"].boolean_or(false)) body["background"].refuse("is not supported; set stream instead");
  if (body["conversation"]) body["conversation"].refuse("is not supported; use previous_response_id instead");
  if (body["prompt"]) body["prompt"].refuse("is not supported; send instructions and input instead");
}

std::optional<int> read_top_logprobs(const Field& body) {
  const int count = body["top_logprobs"] ? body["top_logprobs"].integer(0, kMostTopLogprobs) : 0;
  const bool is_included = std::ranges::any_of(
      body["include"].items(), [](const Field& name) { return name.text() == "message.output_text.logprobs"; });
  return is_included || count > 0 ? std::optional(count) : std::nullopt;
}

bool truncates(const Field& body) {
  const std::string strategy = body["truncation"].text_or("disabled");
  if (strategy != "auto" && strategy != "disabled") body["truncation"].refuse("must be auto or disabled");
  return strategy == "auto";
}

Json given_or(const Field& field, const Json& fallback) { return field ? field.json() : fallback; }

// 0.7, where a plain conversion gives 0.699999988079071.
double as_written(float value) { return Json::parse(fmt::format("{}", value)).get<double>(); }

}  // namespace

ResponseRequest read_response_request(const Field& body, const HttpRequest& http, const Service& service,
                                      ResponseStore& store) {
  refuse_unsupported(body);
  const Field summary = body["reasoning"]["summary"].otherwise(body["reasoning"]["generate_summary"]);
  ResponseRequest request{.cache_salt = cache_salt_of(http, body["cache_salt"].text_or("")),
                          .is_streamed = body["stream"].boolean_or(false),
                          .is_stored = body["store"].boolean_or(true),
                          .wants_summary = summary.text_or("none") != "none",
                          .only_warms_cache = body["prompt_cache_options"]["prewarm"].boolean_or(false)};
  request.tools.add(body["tools"]);
  ImageReader images(service);
  request.input = read_response_input(body, store, request.cache_salt, request.tools, images);

  Conversation conversation = service.new_conversation();
  const std::string instructions = body["instructions"].text_or("");
  if (!instructions.empty()) conversation.messages.push_back({Role::system, instructions});
  conversation.messages.insert(conversation.messages.end(), request.input.begin(), request.input.end());
  if (conversation.messages.empty()) body["input"].refuse("must hold at least one message");
  conversation.tools = request.tools.functions();
  read_reasoning_effort(body["reasoning"]["effort"], service, conversation);
  read_template_fields(body, conversation);

  Job& job = request.job =
      truncates(body) ? truncated_chat_job(service, conversation) : service.chat_job(std::move(conversation));
  read_reply_fields(body, service.tokenizer(), job.options);
  if (const Field limit = body["max_output_tokens"]) read_max_tokens(limit, job.options);
  if (request.only_warms_cache) job.options.request.max_tokens = 0;
  read_answer_format(body, body["text"]["format"], job.options);
  read_tool_choice(body, job.prompt.tools, job.options);
  job.top_logprobs = read_top_logprobs(body);
  request.wants_logprobs = job.top_logprobs.has_value();
  return request;
}

Json begin_response(const Field& body, const ResponseRequest& request, const std::string& model) {
  const ReplyOptions& options = request.job.options;
  Json tools = Json::array();
  for (const Field& tool : request.tools.accepted()) tools.push_back(tool.json());
  Json text = given_or(body["text"], Json::object());
  text["format"] = given_or(body["text"]["format"], {{"type", "text"}});

  Json response = {{"id", random_id(kResponsePrefix)},
                   {"object", "response"},
                   {"created_at", std::time(nullptr)},
                   {"status", "in_progress"},
                   {"completed_at", nullptr},
                   {"error", nullptr},
                   {"incomplete_details", nullptr},
                   {"model", model},
                   {"output", Json::array()},
                   {"usage", nullptr},
                   {"background", false},
                   {"metadata", given_or(body["metadata"], Json::object())},
                   {"parallel_tool_calls", body["parallel_tool_calls"].boolean_or(true)},
                   {"store", request.is_stored},
                   {"temperature", as_written(options.request.sampling.temperature)},
                   {"top_p", as_written(options.request.sampling.top_p)},
                   {"top_logprobs", request.job.top_logprobs.value_or(0)},
                   {"text", std::move(text)},
                   {"tool_choice", given_or(body["tool_choice"], "auto")},
                   {"tools", std::move(tools)},
                   {"truncation", truncates(body) ? "auto" : "disabled"}};
  for (const char* name :
       {"instructions", "max_output_tokens", "previous_response_id", "prompt_cache_key", "reasoning", "user"}) {
    response[name] = body[name].json();
  }
  return response;
}

}  // namespace benthic::openai
