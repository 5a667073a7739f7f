#include "server/llama/completion.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/system.h"
#include "server/common_fields.h"
#include "server/llama/line_limits.h"
#include "server/llama/settings.h"
#include "server/service.h"
#include "server/timings.h"

namespace benthic::llama {
namespace {

constexpr size_t kMostResponseFields = 256;

struct ResponseOptions {
  bool stream = false;
  bool return_tokens = false;
  bool return_progress = false;
  bool timings_per_token = false;
  std::vector<std::string> fields;  // by default, all
};

ResponseOptions read_response_options(const Field& body) {
  ResponseOptions options{.stream = body["stream"].boolean_or(false),
                          .return_tokens = body["return_tokens"].boolean_or(false),
                          .return_progress = body["return_progress"].boolean_or(false),
                          .timings_per_token = body["timings_per_token"].boolean_or(false)};
  const Field fields = body["response_fields"];
  for (const Field& path : fields.items()) options.fields.push_back(path.text());
  if (options.fields.size() > kMostResponseFields) fields.refuse(fmt::format("has over {} paths", kMostResponseFields));
  return options;
}

LineLimits read_line_limits(const Field& body) {
  const Field indent = body["n_indent"];
  const Field milliseconds = body["t_max_predict_ms"];
  return {indent ? indent.integer(0) : 0, milliseconds ? milliseconds.number() / 1000 : 0};
}

Json token_logprob(const Tokenizer& tokenizer, Token token, float logprob) {
  const std::string_view piece = tokenizer.piece(token);
  return {{"id", token},
          {"token", piece},
          {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())},
          {"logprob", std::max(logprob, std::numeric_limits<float>::lowest())}};  // JSON has no infinity
}

Json token_probabilities(const Tokenizer& tokenizer, const Event& event) {
  Json entry = token_logprob(tokenizer, event.token, event.logprobs.chosen);
  Json& top = entry["top_logprobs"] = Json::array();
  for (const auto& [token, logprob] : event.logprobs.top) top.push_back(token_logprob(tokenizer, token, logprob));
  return entry;
}

// A path such as "timings/prompt_n" becomes a key of its own. One that leads nowhere is left out.
Json select_fields(const Json& whole, const std::vector<std::string>& paths) {
  Json selected = Json::object();
  for (const std::string& path : paths) {
    const Json* value = &whole;
    for (size_t begin = 0; value != nullptr && begin <= path.size();) {
      const size_t end = std::min(path.find('/', begin), path.size());
      const auto member = value->find(path.substr(begin, end - begin));
      value = member == value->end() ? nullptr : &*member;
      begin = end + 1;
    }
    if (value != nullptr) selected[path] = *value;
  }
  return selected;
}

struct Choice {
  std::string prompt;
  LineLimits limits;
  Result so_far;  // its counts and times, and the tokens that the line limits let through
  double prefilled_at = 0;
  bool has_new_line = false;

  // What the client has not had yet.
  std::string content;
  std::vector<Token> tokens;
  Json probabilities = Json::array();
};

class Completion {
 public:
  Completion(const std::vector<Job>& jobs, const Field& body, const Service& service, Exchange& exchange)
      : service_(service),
        exchange_(exchange),
        options_(read_response_options(body)),
        settings_(generation_settings(jobs.front())),
        has_probabilities_(jobs.front().top_logprobs.has_value()) {
    settings_["stream"] = options_.stream;
    for (const Job& job : jobs) {
      choices_.insert(choices_.end(), job.choices,
                      {service.tokenizer().decode(job.prompt.tokens), read_line_limits(body)});
    }
  }

  void run(Generation& generation) {
    if (options_.stream) exchange_.begin_stream();
    while (const std::optional<Event> event = generation.next()) take(*event, generation);
    if (options_.stream) return;
    Json results = Json::array();
    for (int index = 0; index < generation.choices(); ++index) results.push_back(last(index, generation.reply(index)));
    exchange_.send_json(dump(results.size() == 1 ? results.front() : results));
  }

 private:
  void take(const Event& event, Generation& generation) {
    Choice& choice = choices_[event.choice];
    if (event.kind == Event::Kind::keep_alive) {
      exchange_.write(":\n\n");
    } else if (event.kind == Event::Kind::done && options_.stream) {
      if (!choice.tokens.empty()) exchange_.send_event(dump(partial(event.choice)));
      exchange_.send_event(dump(last(event.choice, generation.reply(event.choice))));
    } else if (event.kind == Event::Kind::progress) {
      take_progress(event.choice, event.progress);
    } else if (event.kind == Event::Kind::token && !choice.limits.is_reached()) {
      choice.tokens.push_back(event.token);
      choice.so_far.tokens.push_back(event.token);
      if (has_probabilities_) choice.probabilities.push_back(token_probabilities(service_.tokenizer(), event));
    } else if (event.kind == Event::Kind::text && !choice.limits.is_reached()) {
      take_text(event.choice, event.text);
      if (choice.limits.is_reached()) generation.stop(event.choice);
    }
  }

  void take_progress(int index, const Progress& progress) {
    Choice& choice = choices_[index];
    choice.so_far.prompt_tokens = progress.total;
    choice.so_far.reused = progress.reused;
    choice.so_far.computed = progress.done - progress.reused;
    choice.so_far.prefill_seconds = progress.seconds;
    choice.prefilled_at = seconds_now();
    if (!options_.stream || !options_.return_progress) return;
    Json chunk = partial(index);
    chunk["prompt_progress"] = prompt_progress(progress);
    exchange_.send_event(dump(chunk));
  }

  // A token that adds no text yet, such as half a character, goes out with the one that does.
  void take_text(int index, std::string_view text) {
    Choice& choice = choices_[index];
    const double now = seconds_now();
    const std::string_view admitted = choice.limits.admit(text, now);
    choice.content += admitted;
    choice.has_new_line |= admitted.find('\n') != std::string_view::npos;
    choice.so_far.decode_seconds = now - choice.prefilled_at;
    if (options_.stream) exchange_.send_event(dump(partial(index)));
  }

  // Hands over what the client has not had yet.
  Json partial(int index) {
    Choice& choice = choices_[index];
    Json chunk = {{"index", index},
                  {"content", std::exchange(choice.content, {})},
                  {"tokens", std::exchange(choice.tokens, {})},
                  {"stop", false},
                  {"id_slot", -1},
                  {"tokens_predicted", choice.so_far.tokens.size()},
                  {"tokens_evaluated", choice.so_far.prompt_tokens}};
    if (options_.timings_per_token) chunk["timings"] = timings(choice.so_far);
    if (!choice.probabilities.empty()) {
      chunk["completion_probabilities"] = std::exchange(choice.probabilities, Json::array());
    }
    return chunk;
  }

  Json last(int index, const Reply& reply) {
    const Choice& choice = choices_[index];
    const Result& result = reply.result;
    const char* stop_type = result.reason == FinishReason::stop_token ? "eos" : reply.stop_string ? "word" : "limit";
    const bool is_cut = choice.limits.is_reached();
    const int history = result.prompt_tokens + static_cast<int>(result.tokens.size());

    Json body = partial(index);
    if (!options_.return_tokens) body["tokens"] = Json::array();
    body.update({{"stop", true},
                 {"model", service_.name()},
                 {"tokens_evaluated", result.prompt_tokens},
                 {"generation_settings", settings_},
                 {"prompt", choice.prompt},
                 {"has_new_line", choice.has_new_line},
                 {"truncated", result.truncated || result.reason == FinishReason::context_full},
                 {"stop_type", is_cut ? "limit" : stop_type},
                 {"stopping_word", is_cut ? "" : reply.stop_string.value_or("")},
                 {"tokens_cached", std::min(history, service_.context())},
                 {"timings", timings(result)}});
    return options_.fields.empty() ? body : select_fields(body, options_.fields);
  }

  const Service& service_;
  Exchange& exchange_;
  ResponseOptions options_;
  Json settings_;
  bool has_probabilities_;
  std::vector<Choice> choices_;
};

}  // namespace

void complete(std::vector<Job> jobs, const Field& body, Service& service, Exchange& exchange) {
  Completion completion(jobs, body, service, exchange);
  Generation generation = service.start(std::move(jobs), exchange);
  completion.run(generation);
}

}  // namespace benthic::llama
