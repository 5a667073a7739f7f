#include "server/llama/routes.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "server/common_fields.h"
#include "server/http/error_type.h"
#include "server/http/router.h"
#include "server/llama/completion.h"
#include "server/llama/infill.h"
#include "server/llama/settings.h"
#include "server/openai/chat_request.h"
#include "server/service.h"
#include "text/utf8.h"

namespace benthic {
namespace {

// A piece takes some hundred bytes of memory as JSON.
constexpr size_t kMostPieces = 1 << 20;

std::string error_body(const HttpError& error) {
  Json details = {{"code", error.status()}, {"message", error.what()}, {"type", error_type(error.status())}};
  if (error.status() >= 500) details["type"] = error.status() == 503 ? "unavailable_error" : "server_error";
  if (const auto& overflow = error.overflow()) {
    // Clients of llama.cpp match the type, or the middle of this sentence.
    details["message"] =
        fmt::format("the prompt of {} exceeds the available context size of {}; shorten it or raise -c",
                    overflow->size(), overflow->limit);
    details["type"] = "exceed_context_size_error";
    details["n_prompt_tokens"] = overflow->tokens;
    details["n_ctx"] = overflow->limit;
  }
  return dump({{"error", details}});
}

[[noreturn]] void refuse_completions(const Field& prompt) {
  prompt.refuse(fmt::format("asks for more than {} completions; send several requests", kMostChoices));
}

// A list that holds a token is one prompt. Any other list holds several.
std::vector<Field> prompts_of(const Field& prompt) {
  if (!prompt.is_array()) return {prompt};
  const Json& list = prompt.json();
  if (list.empty() || std::any_of(list.begin(), list.end(), std::mem_fn(&Json::is_number))) return {prompt};
  if (list.size() > kMostChoices) refuse_completions(prompt);
  return prompt.items();
}

std::vector<Token> read_prompt(const Field& prompt, const Service& service) {
  if (!prompt.is_object()) return read_prompt_tokens(prompt, service);
  if (const Field media = prompt["multimodal_data"]; !media.items().empty()) {
    media.refuse("is not supported, for this route takes only text; send images to /v1/chat/completions");
  }
  return read_prompt_tokens(prompt["prompt_string"].required(), service);
}

void completion(const Field& body, Service& service, Exchange& exchange) {
  const Job settings = llama::read_settings(body, service, exchange);
  const std::vector<Field> prompts = prompts_of(body["prompt"].required());
  if (prompts.size() * settings.choices > kMostChoices) refuse_completions(body["prompt"]);
  std::vector<Job> jobs;
  for (const Field& prompt : prompts) {
    jobs.emplace_back(settings).prompt.tokens = read_prompt(prompt, service);
    check_copies(jobs.back(), service);
  }
  llama::complete(std::move(jobs), body, service, exchange);
}

void infill(const Field& body, Service& service, Exchange& exchange) {
  const llama::InfillFormat format(service.tokenizer(), service.model().metadata);
  llama::Gap gap{.prefix = body["input_prefix"].required().text() + body["prompt"].text_or(""),
                 .suffix = body["input_suffix"].required().text()};
  for (const Field& file : body["input_extra"].items()) {
    gap.other_files.push_back({file["filename"].text_or("file"), file["text"].required().text()});
  }
  Job job = llama::read_settings(body, service, exchange);
  const int for_reply = std::max(std::min(job.options.request.max_tokens, service.context() / 4), 1);
  job.prompt.tokens = format.prompt(gap, service.context() - for_reply);
  std::ranges::copy(format.stop_tokens(), std::back_inserter(job.prompt.stop_tokens));
  llama::complete({std::move(job)}, body, service, exchange);
}

std::vector<Token> read_content(const Field& body, const Tokenizer& tokenizer) {
  const Field content = body["content"];
  const bool add_bos = body["add_special"].boolean_or(false);
  if (!content) return {};
  if (body["parse_special"].boolean_or(true)) return read_tokens(content, tokenizer, add_bos);
  const ByteRange whole{0, content.text().size()};
  return tokenizer.encode(content.text(), {.literal = std::span(&whole, whole.end > 0 ? 1 : 0), .add_bos = add_bos});
}

void tokenize(const Field& body, Service& service, Exchange& exchange) {
  const std::vector<Token> tokens = read_content(body, service.tokenizer());
  if (!body["with_pieces"].boolean_or(false)) return exchange.send_json(dump({{"tokens", tokens}}));
  if (tokens.size() > kMostPieces) {
    body["with_pieces"].refuse(fmt::format("gives at most {} tokens; split the content", kMostPieces));
  }
  Json pieces = Json::array();
  for (const Token token : tokens) {
    const std::string_view piece = service.tokenizer().piece(token);
    const Json shown = is_valid_utf8(piece) ? Json(piece) : Json(std::vector<uint8_t>(piece.begin(), piece.end()));
    pieces.push_back({{"id", token}, {"piece", shown}});
  }
  exchange.send_json(dump({{"tokens", std::move(pieces)}}));
}

// The tokens may be from the middle of a text, so a leading space stays.
void detokenize(const Field& body, Service& service, Exchange& exchange) {
  const Tokenizer& tokenizer = service.tokenizer();
  std::string content;
  for (const Field& token : body["tokens"].items()) content += tokenizer.piece(read_token(token, tokenizer));
  exchange.send_json(dump({{"content", content}}));
}

void apply_template(const Field& body, Service& service, Exchange& exchange) {
  Ending ending = openai::read_chat_ending(body);
  if (ending == Ending::reply && !body["add_generation_prompt"].boolean_or(true)) ending = Ending::history;
  exchange.send_json(dump({{"prompt", service.render_text(openai::read_chat_conversation(body, service), ending)}}));
}

void props(const Service& service, Exchange& exchange) {
  const ServedModel& model = service.model();
  const auto piece = [&](std::optional<Token> token) { return token ? model.tokenizer.piece(*token) : ""; };
  Json defaults = llama::generation_settings(service.text_job({}));
  if (!service.options().fixed_seed) defaults["seed"] = -1;
  Json body = {{"default_generation_settings", {{"params", defaults}, {"n_ctx", service.context()}}},
               {"total_slots", service.options().parallel},
               {"model_alias", service.name()},
               {"model_path", model.metadata.origin()},
               {"modalities", {{"vision", service.sees_images()}, {"video", false}, {"audio", false}}},
               {"endpoint_slots", false},
               {"endpoint_props", false},
               {"endpoint_metrics", true},
               {"chat_template", model.chat_template},
               {"bos_token", piece(model.tokenizer.bos())},
               {"eos_token", piece(model.tokenizer.eos())},
               {"build_info", "benthic-" BENTHIC_VERSION},
               {"is_sleeping", false}};
  if (!model.tool_template.empty()) body["chat_template_tool_use"] = model.tool_template;
  exchange.send_json(dump(body));
}

}  // namespace

void add_llama_routes(Router& router, Service& service) {
  const ErrorFormat errors{error_body};
  const auto post = [&](const char* path, void (*answer)(const Field&, Service&, Exchange&)) {
    const auto handler = [answer, &service](Exchange& exchange) {
      const Json json = parse_body(exchange.request().body);
      answer(Field(json), service, exchange);
    };
    router.post(path, handler, errors);
  };
  post("/completion", completion);
  post("/completions", completion);
  post("/infill", infill);
  post("/tokenize", tokenize);
  post("/detokenize", detokenize);
  post("/apply-template", apply_template);
  router.get("/props", std::bind_front(props, std::cref(service)), errors);
}

}  // namespace benthic
