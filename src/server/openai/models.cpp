#include <fmt/chrono.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "server/http/http_error.h"
#include "server/json.h"
#include "server/openai/handlers.h"
#include "server/service.h"

namespace benthic::openai {
namespace {

// Anthropic's clients ask at the same path, and no two servers name the window alike, so a model has every form.
Json describe_model(const Service& service, const std::string& name) {
  const ServedModel& model = service.model();
  return {{"id", name},
          {"object", "model"},
          {"created", model.created},
          {"owned_by", "benthic"},
          {"max_model_len", service.context()},
          {"context_length", service.context()},
          {"meta",
           {{"n_ctx", service.context()}, {"n_ctx_train", model.trained_context}, {"n_embd", model.embedding_width}}},
          {"type", "model"},
          {"display_name", name},
          {"created_at", fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(model.created))},
          {"lifecycle", "active"},
          {"max_input_tokens", service.context()}};
}

}  // namespace

void list_models(const Service& service, Exchange& exchange) {
  const std::vector<std::string>& names = service.model().names;
  Json models = Json::array();
  for (const std::string& name : names) models.push_back(describe_model(service, name));
  exchange.send_json(dump({{"object", "list"},
                           {"data", std::move(models)},
                           {"has_more", false},
                           {"first_id", names.front()},
                           {"last_id", names.back()}}));
}

void get_model(const Service& service, Exchange& exchange) {
  const std::vector<std::string>& names = service.model().names;
  const std::string& name = exchange.request().parameter;
  if (std::ranges::find(names, name) == names.end()) {
    throw HttpError(404, fmt::format("there is no model \"{:.100}\"; this server has \"{}\"", name, service.name()),
                    "model");
  }
  exchange.send_json(dump(describe_model(service, name)));
}

}  // namespace benthic::openai
