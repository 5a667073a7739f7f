#include "server/metrics.h"

#include <fmt/core.h>

#include "engine/engine.h"
#include "server/activity.h"
#include "server/http/http_server.h"
#include "server/service.h"

namespace benthic {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string escaped;
  for (const char byte : value) {
    if (byte == '\\' || byte == '"' || byte == '\n') escaped += '\\';
    escaped += byte == '\n' ? 'n' : byte;
  }
  return fmt::format("{}=\"{}\"", name, escaped);
}

class Exposition {
 public:
  void declare(std::string_view name, std::string_view type, std::string_view help) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  }

  template <class Number>
  void sample(std::string_view name, std::string_view labels, Number value) {
    text += labels.empty() ? fmt::format("{} {}\n", name, value) : fmt::format("{}{{{}}} {}\n", name, labels, value);
  }

  template <class Number>
  void gauge(std::string_view name, Number value, std::string_view help, std::string_view labels = "") {
    declare(name, "gauge", help);
    sample(name, labels, value);
  }

  template <class Number>
  void counter(std::string_view name, Number value, std::string_view help) {
    declare(name, "counter", help);
    sample(name, "", value);
  }

  void histogram(const std::string& name, const Histogram& values, std::string_view help) {
    declare(name, "histogram", help);
    for (size_t index = 0; index < values.at_most.size(); ++index) {
      sample(name + "_bucket", label("le", fmt::format("{}", Histogram::kBounds[index])), values.at_most[index]);
    }
    sample(name + "_bucket", label("le", "+Inf"), values.count);
    sample(name + "_sum", "", values.sum);
    sample(name + "_count", "", values.count);
  }

  std::string text;
};

// Routers read a replica's load under vLLM's names. They shun a full one, and a cache that can be evicted is not load.
void add_load(Exposition& out, const EngineStats& engine, const std::string& model_name) {
  const std::string model = label("model_name", model_name);
  const double usage =
      static_cast<double>(engine.used_bytes - engine.cached_bytes) / static_cast<double>(engine.memory_budget);
  out.gauge("vllm:num_requests_running", engine.running, "Replies that the engine is working on.", model);
  out.gauge("vllm:num_requests_waiting", engine.waiting, "Replies that wait for their turn.", model);
  out.gauge("vllm:kv_cache_usage_perc", usage, "The share of the memory budget that running replies hold, from 0 to 1.",
            model);
  out.gauge("vllm:gpu_cache_usage_perc", usage, "An older name of vllm:kv_cache_usage_perc.", model);
}

void add_engine(Exposition& out, const EngineStats& engine) {
  out.gauge("benthic_state_bytes", engine.used_bytes, "Memory in pages and recurrent state.");
  out.gauge("benthic_state_budget_bytes", engine.memory_budget, "The limit on benthic_state_bytes.");
  out.gauge("benthic_cache_bytes", engine.cached_bytes, "The part of benthic_state_bytes that only the cache holds.");
  out.gauge("benthic_cache_budget_bytes", engine.cache_budget, "The limit on benthic_cache_bytes.");
  out.counter("benthic_cache_evictions_total", engine.evictions, "Entries that left the cache in memory.");
  out.counter("benthic_pauses_total", engine.pauses, "Times that a reply was paused for lack of memory.");
  out.counter("benthic_steps_total", engine.steps, "Steps of the engine.");
  out.counter("benthic_step_seconds_total", engine.step_seconds, "Time in those steps.");
  out.counter("benthic_model_tokens_total", engine.tokens_computed,
              "Tokens that went through the model, for any reason.");
  out.gauge("process_resident_memory_bytes", resident_memory(), "Resident memory.");
}

void add_replies(Exposition& out, Activity::Overall overall) {
  out.declare("benthic_replies_total", "counter", "Finished replies, by how they ended.");
  for (const std::string_view ending : {"stop", "length", "cancelled", "error"}) {
    out.sample("benthic_replies_total", label("finish", ending), overall.endings[ending]);
  }
  const Totals& totals = overall.totals;
  out.counter("benthic_prompt_tokens_total", totals.prompt_tokens, "Tokens in their prompts.");
  out.counter("benthic_reused_tokens_total", totals.reused, "Prompt tokens that came from the cache.");
  out.counter("benthic_computed_tokens_total", totals.computed, "Prompt tokens that went through the model.");
  out.counter("benthic_generated_tokens_total", totals.generated, "Tokens in the replies.");
  out.counter("benthic_images_encoded_total", totals.images_encoded, "Images that went through the vision encoder.");
  out.counter("benthic_drafted_tokens_total", totals.drafted, "Tokens that speculation proposed.");
  out.counter("benthic_accepted_tokens_total", totals.drafts_accepted, "Drafted tokens that were right.");
  out.counter("benthic_prefill_seconds_total", totals.prefill_seconds, "Time that replies spent on their prompts.");
  out.counter("benthic_decode_seconds_total", totals.decode_seconds, "Time that replies spent after their prompts.");
  out.histogram("benthic_queue_seconds", overall.queue_time, "From submission to the start of work.");
  out.histogram("benthic_first_token_seconds", overall.first_token_time, "From submission to the first token.");
  out.histogram("benthic_reply_seconds", overall.reply_time, "From submission to the last token.");
}

void add_http(Exposition& out, HttpServer& http) {
  out.gauge("benthic_http_connections", http.connections(), "Open connections.");
  out.declare("benthic_http_responses_total", "counter", "Responses. Status 499 means that the client went away.");
  for (const auto& [key, count] : http.responses()) {
    out.sample("benthic_http_responses_total",
               label("route", key.first) + "," + label("status", std::to_string(key.second)), count);
  }
}

}  // namespace

std::string metrics_text(const Service& service, HttpServer& http) {
  const EngineStats engine = service.engine().stats();
  Exposition out;
  out.gauge("benthic_info", 1, "The version and the model.",
            label("version", BENTHIC_VERSION) + "," + label("model_name", service.name()));
  out.gauge("benthic_context_tokens", service.context(), "Each request's limit.");
  add_load(out, engine, service.name());
  add_engine(out, engine);
  add_replies(out, service.activity().overall());
  add_http(out, http);
  return std::move(out.text);
}

}  // namespace benthic
