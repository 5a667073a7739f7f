#include "server/openai/envelope.h"

#include <nlohmann/json.hpp>

#include "server/common_fields.h"
#include "server/http/exchange.h"
#include "server/openai/results.h"
#include "server/timings.h"

namespace benthic::openai {

Envelope::Envelope(const Names& names, const Field& body, std::string model, Exchange& exchange)
    : exchange_(exchange),
      is_streamed_(body["stream"].boolean_or(false)),
      includes_usage_(body["stream_options"]["include_usage"].boolean_or(false)),
      includes_progress_(body["return_progress"].boolean_or(false)),
      id_(random_id(names.id_prefix)),
      object_(is_streamed_ ? names.chunk : names.whole),
      model_(std::move(model)) {}

Json Envelope::around(Json choices) const {
  Json body = {
      {"id", id_}, {"object", object_}, {"created", created_}, {"model", model_}, {"choices", std::move(choices)}};
  if (includes_usage_) body["usage"] = nullptr;
  return body;
}

void Envelope::send_whole(Json choices, const Generation& generation, int choices_per_prompt) const {
  Json body = around(std::move(choices));
  body["usage"] = completion_usage(generation, choices_per_prompt);
  body["timings"] = timings(generation.reply().result);
  exchange_.send_json(dump(body));
}

void Envelope::send_chunk(Json choice) const { exchange_.send_event(dump(around(Json::array({std::move(choice)})))); }

void Envelope::send_progress(Json choice, const Progress& progress) const {
  if (!includes_progress_) return;
  Json chunk = around(Json::array({std::move(choice)}));
  chunk["prompt_progress"] = prompt_progress(progress);
  exchange_.send_event(dump(chunk));
}

void Envelope::send_last_chunk(Json choice, const Generation& generation, int index) {
  Json chunk = around(Json::array({std::move(choice)}));
  chunk["timings"] = timings(generation.reply(index).result);
  exchange_.send_event(dump(chunk));
  closed_choices_.insert(index);
}

std::optional<int> Envelope::open_choice(const Generation& generation) const {
  for (int index = 0; index < generation.choices(); ++index) {
    if (!closed_choices_.contains(index)) return index;
  }
  return std::nullopt;
}

void Envelope::end_stream(const Generation& generation, int choices_per_prompt) const {
  if (includes_usage_) {
    Json chunk = around(Json::array());
    chunk["usage"] = completion_usage(generation, choices_per_prompt);
    // Scripts written for llama-server look for the timings in whichever chunk is last.
    chunk["timings"] = timings(generation.reply().result);
    exchange_.send_event(dump(chunk));
  }
  exchange_.send_event("[DONE]");
}

}  // namespace benthic::openai
