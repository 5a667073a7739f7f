#include <fmt/core.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "server/cache_salt.h"
#include "server/common_fields.h"
#include "server/http/http_error.h"
#include "server/openai/errors.h"
#include "server/openai/handlers.h"
#include "server/openai/response_output.h"
#include "server/openai/response_request.h"
#include "server/openai/response_store.h"
#include "server/openai/results.h"
#include "server/service.h"
#include "server/timings.h"

namespace benthic::openai {
namespace {

Json describe_usage(const Reply& reply, bool uses_cache) {
  const Result& result = reply.result;
  const int64_t output = std::ssize(result.tokens);
  return {{"input_tokens", result.prompt_tokens},
          {"input_tokens_details",
           {{"cached_tokens", result.reused}, {"cache_write_tokens", uses_cache ? result.computed : 0}}},
          {"output_tokens", output},
          {"output_tokens_details", {{"reasoning_tokens", reply.reasoning_tokens}}},
          {"total_tokens", result.prompt_tokens + output}};
}

// One response, from its first event to its last.
class Responder {
 public:
  Responder(Service& service, ResponseStore& store, Exchange& exchange, const Field& body)
      : service_(service),
        store_(store),
        exchange_(exchange),
        request_(read_response_request(body, exchange.request(), service, store)),
        uses_cache_(request_.job.options.request.use_cache),
        response_(begin_response(body, request_, service.name())),
        events_(exchange) {}

  void run() {
    try {
      generate();
    } catch (...) {
      const HttpError error = to_http_error(std::current_exception());
      // Codex recognises an overflow only inside the stream.
      if (!exchange_.is_streaming() && !(request_.is_streamed && error.overflow())) throw;
      send_failure(error);
    }
  }

 private:
  void generate() {
    Generation generation = service_.start(std::move(request_.job), exchange_);
    if (request_.is_streamed) begin_stream();
    ResponseOutput output(response_["id"], request_, service_.tokenizer(), events_);
    while (const std::optional<Event> event = generation.next()) {
      // Codex's timer counts only events that it can parse.
      if (event->kind == Event::Kind::keep_alive) send_state("in_progress");
      output.add(*event);
    }

    const Reply& reply = generation.reply();
    const bool is_incomplete = is_cut_short(reply) && !request_.only_warms_cache;
    const char* status = is_incomplete ? "incomplete" : "completed";
    response_["output"] = output.finish(!is_cut_short(reply));
    response_["status"] = status;
    if (is_incomplete) {
      response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    } else {
      response_["completed_at"] = std::time(nullptr);
    }
    response_["usage"] = describe_usage(reply, uses_cache_);
    response_["timings"] = timings(reply.result);

    // Before the client hears of the end, and can ask for the next one.
    if (request_.is_stored) {
      store_.add({response_["id"], request_.cache_salt, std::move(request_.input), dump(response_["output"]),
                  dump(response_)});
    }
    if (request_.is_streamed) {
      send_state(status);
    } else {
      exchange_.send_json(dump(response_));
    }
  }

  void begin_stream() {
    exchange_.begin_stream();
    send_state("created");
    send_state("in_progress");
  }

  void send_failure(const HttpError& error) {
    if (!exchange_.is_streaming()) begin_stream();
    response_["status"] = "failed";
    response_["error"] = response_error(error);
    exchange_.note(fmt::format("failed with {}", response_["error"]["code"].get<std::string>()));
    send_state("failed");
  }

  void send_state(std::string_view type) { events_.send(type, {{"response", response_}}); }

  Service& service_;
  ResponseStore& store_;
  Exchange& exchange_;
  ResponseRequest request_;
  bool uses_cache_;
  Json response_;
  ResponseEvents events_;
};

[[noreturn]] void refuse_missing(const std::string& id) {
  throw HttpError(404, fmt::format("the response \"{:.100}\" is not stored on this server", id));
}

}  // namespace

void create_response(Service& service, ResponseStore& store, Exchange& exchange) {
  const Json json = parse_body(exchange.request().body);
  Responder(service, store, exchange, Field(json)).run();
}

void count_response_tokens(const Service& service, ResponseStore& store, Exchange& exchange) {
  const Json json = parse_body(exchange.request().body);
  const size_t count = read_response_request(Field(json), exchange.request(), service, store).job.count_prompt_tokens();
  exchange.send_json(dump({{"object", "response.input_tokens"}, {"input_tokens", count}}));
}

void get_response(ResponseStore& store, Exchange& exchange) {
  const std::string& id = exchange.request().parameter;
  if (exchange.request().query_value("stream") == "true") {
    throw HttpError(400, "a stored response cannot be streamed again; ask for it whole", "stream");
  }
  const std::shared_ptr<const StoredResponse> response = store.find(id, cache_salt_of(exchange.request()));
  if (!response) refuse_missing(id);
  exchange.send_json(response->body);
}

void delete_response(ResponseStore& store, Exchange& exchange) {
  const std::string& id = exchange.request().parameter;
  if (!store.remove(id, cache_salt_of(exchange.request()))) refuse_missing(id);
  exchange.send_json(dump({{"id", id}, {"object", "response"}, {"deleted", true}}));
}

}  // namespace benthic::openai
