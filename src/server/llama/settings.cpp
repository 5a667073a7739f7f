#include "server/llama/settings.h"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/common_fields.h"
#include "server/service.h"

namespace benthic::llama {
namespace {

// Each with the value that turns it off.
constexpr std::pair<const char*, double> kMissingSamplers[] = {
    {"dynatemp_range", 0}, {"typical_p", 1},       {"top_n_sigma", -1},
    {"mirostat", 0},       {"xtc_probability", 0}, {"dry_multiplier", 0},
};

Json logit_biases(const std::vector<LogitBias>& biases) {
  Json list = Json::array();
  for (const auto& [token, bias] : biases) {
    list.push_back({{"bias", std::isfinite(bias) ? Json(bias) : Json()}, {"token", token}});
  }
  return list;
}

}  // namespace

Job read_settings(const Field& body, const Service& service, Exchange& exchange) {
  Job job = service.text_job({});
  read_reply_fields(body, service.tokenizer(), job.options);
  read_max_tokens(body["n_predict"].otherwise(body["max_tokens"]), job.options);
  if (const Field count = body["n_cmpl"].otherwise(body["n"])) job.choices = count.integer(1, kMostChoices);
  if (const Field count = body["n_probs"]; count && count.integer(0, kMostTopLogprobs) > 0) {
    job.top_logprobs = count.integer();
  }
  if (const Field flag = body["post_sampling_probs"]; job.top_logprobs && flag.boolean_or(false)) {
    flag.refuse("is not supported; without it, n_probs gives the model's own log-probabilities");
  }
  if (!body["lora"].items().empty()) body["lora"].refuse("is not supported; merge the adapter into the model");
  for (const auto& [name, off] : kMissingSamplers) {
    if (body[name].is_number() && body[name].number() != off) exchange.note(fmt::format("ignored={}", name));
  }
  return job;
}

Json generation_settings(const Job& job) {
  const Request& request = job.options.request;
  const SamplingOptions& sampling = request.sampling;
  const int limit = request.max_tokens == std::numeric_limits<int>::max() ? -1 : request.max_tokens;
  return {{"seed", sampling.seed},
          {"temperature", sampling.temperature},
          {"top_k", sampling.top_k},
          {"top_p", sampling.top_p},
          {"min_p", sampling.min_p},
          {"repeat_last_n", sampling.repeat_last_n},
          {"repeat_penalty", sampling.repeat_penalty},
          {"presence_penalty", sampling.presence_penalty},
          {"frequency_penalty", sampling.frequency_penalty},
          {"samplers", Json::array({"penalties", "temperature", "top_k", "top_p", "min_p"})},
          {"logit_bias", logit_biases(sampling.logit_bias)},
          {"stop", job.options.stop_strings},
          {"max_tokens", limit},
          {"n_predict", limit},
          {"n_keep", request.keep},
          {"ignore_eos", job.options.ignore_stop_tokens},
          {"n_probs", job.top_logprobs.value_or(0)},
          {"grammar", job.options.grammar},
          {"speculative.n_max", request.speculation.max_tokens},
          {"speculative.n_min", request.speculation.min_tokens},
          {"speculative.p_min", request.speculation.min_probability}};
}

}  // namespace benthic::llama
