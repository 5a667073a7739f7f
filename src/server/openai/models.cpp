#include <fmt/chrono.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <span>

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

struct Page {
  std::span<const std::string> names;
  bool has_more = false;
};

size_t page_limit(const HttpRequest& request) {
  constexpr size_t kMost = 1000;
  const std::optional<std::string> text = request.query_value("limit");
  if (!text) return kMost;
  size_t limit = 0;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, limit).ptr != end || limit < 1 || limit > kMost) {
    throw HttpError(400, fmt::format("limit must be a whole number from 1 to {}", kMost), "limit");
  }
  return limit;
}

// Anthropic's paging, which goes backwards from `before_id`.
Page page_of(std::span<const std::string> names, const HttpRequest& request) {
  const auto place_of = [&](const char* field) -> std::optional<size_t> {
    const std::optional<std::string> name = request.query_value(field);
    if (!name) return std::nullopt;
    const auto found = std::ranges::find(names, *name);
    if (found == names.end()) throw HttpError(400, fmt::format("{} names no model of this list", field), field);
    return found - names.begin();
  };
  if (const auto after = place_of("after_id")) names = names.subspan(*after + 1);
  const auto before = place_of("before_id");
  if (before) names = names.first(*before);
  const size_t count = std::min(names.size(), page_limit(request));
  return {before ? names.last(count) : names.first(count), count < names.size()};
}

}  // namespace

void list_models(const Service& service, Exchange& exchange) {
  const auto [names, has_more] = page_of(service.model().names, exchange.request());
  Json models = Json::array();
  for (const std::string& name : names) models.push_back(describe_model(service, name));
  exchange.send_json(dump({{"object", "list"},
                           {"data", std::move(models)},
                           {"has_more", has_more},
                           {"first_id", names.empty() ? Json() : Json(names.front())},
                           {"last_id", names.empty() ? Json() : Json(names.back())}}));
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
