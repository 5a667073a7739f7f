#include <nlohmann/json.hpp>
#include <utility>

#include "server/openai/chat_request.h"
#include "server/openai/envelope.h"
#include "server/openai/handlers.h"
#include "server/openai/results.h"
#include "server/service.h"

namespace benthic::openai {
namespace {

constexpr Envelope::Names kNames = {"chatcmpl-", "chat.completion", "chat.completion.chunk"};

Json describe_call(const ToolCall& call) {
  return {{"id", call.id}, {"type", "function"}, {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
}

// One choice. Its chunks and its whole form come from the same events, so they cannot disagree.
class Choice {
 public:
  Choice(int index, const Service& service, bool has_logprobs, bool has_token_ids)
      : index_(index), service_(service), has_logprobs_(has_logprobs), has_token_ids_(has_token_ids) {}

  // The delta that shows the event, or null.
  Json add(const Event& event) {
    switch (event.kind) {
      case Event::Kind::token:
        if (has_logprobs_) logprobs_.push_back(logprob_entry(service_.tokenizer(), event));
        if (has_token_ids_) token_ids_.push_back(event.token);
        return nullptr;
      case Event::Kind::reasoning:
        reasoning_ += event.text;
        return {{service_.options().reasoning_field, event.text}};
      case Event::Kind::text:
        text_ += event.text;
        return {{"content", event.text}};
      case Event::Kind::call_start:
        calls_.push_back(event.call);
        return call_delta(describe_call(event.call));
      case Event::Kind::call_arguments:
        calls_.back().arguments += event.text;
        return call_delta({{"function", {{"arguments", event.text}}}});
      default:
        return nullptr;
    }
  }

  Json chunk(Json delta) { return describe("delta", std::move(delta), nullptr); }

  Json last_chunk(const Reply& reply) {
    Json delta = Json::object();
    if (text_.empty() && calls_.empty()) delta["content"] = "";
    return describe("delta", std::move(delta), finish_reason(reply));
  }

  Json whole(const Reply& reply) {
    Json message = {{"role", "assistant"},
                    {"content", text_.empty() && !calls_.empty() ? Json() : Json(text_)},
                    {"refusal", nullptr}};
    if (!reasoning_.empty()) message[service_.options().reasoning_field] = reasoning_;
    for (const ToolCall& call : calls_) message["tool_calls"].push_back(describe_call(call));
    return describe("message", std::move(message), finish_reason(reply));
  }

 private:
  Json call_delta(Json call) const {
    call["index"] = calls_.size() - 1;
    return {{"tool_calls", Json::array({std::move(call)})}};
  }

  // Clients run every call once they see tool_calls, so it needs all of them to be complete.
  const char* finish_reason(const Reply& reply) const {
    if (is_cut_short(reply)) return "length";
    return !calls_.empty() && calls_.size() == reply.message.tool_calls.size() ? "tool_calls" : "stop";
  }

  // Takes what has not been sent yet about the tokens.
  Json describe(const char* key, Json value, Json finish_reason) {
    Json choice = {
        {"index", index_}, {key, std::move(value)}, {"logprobs", nullptr}, {"finish_reason", std::move(finish_reason)}};
    if (has_logprobs_)
      choice["logprobs"] = {{"content", std::exchange(logprobs_, Json::array())}, {"refusal", nullptr}};
    if (!token_ids_.empty()) choice["token_ids"] = std::exchange(token_ids_, {});
    return choice;
  }

  int index_;
  const Service& service_;
  bool has_logprobs_;
  bool has_token_ids_;
  std::string text_;
  std::string reasoning_;
  std::vector<ToolCall> calls_;
  Json logprobs_ = Json::array();
  std::vector<Token> token_ids_;
};

void stream(Generation& generation, std::vector<Choice>& choices, Envelope& envelope) {
  for (Choice& choice : choices) envelope.send_chunk(choice.chunk({{"role", "assistant"}, {"content", nullptr}}));
  while (const std::optional<Event> event = generation.next()) {
    Choice& choice = choices[event->choice];
    if (event->kind == Event::Kind::keep_alive) {
      const std::optional<int> open = envelope.open_choice(generation);
      if (open) envelope.send_chunk(choices[*open].chunk(Json::object()));
    } else if (event->kind == Event::Kind::progress) {
      if (event->choice == 0) envelope.send_progress(choice.chunk(Json::object()), event->progress);
    } else if (event->kind == Event::Kind::done) {
      envelope.send_last_chunk(choice.last_chunk(generation.reply(event->choice)), generation, event->choice);
    } else if (Json delta = choice.add(*event); !delta.is_null()) {
      envelope.send_chunk(choice.chunk(std::move(delta)));
    }
  }
  envelope.end_stream(generation, generation.choices());
}

void send_whole(Generation& generation, std::vector<Choice>& choices, const Envelope& envelope) {
  while (const std::optional<Event> event = generation.next()) choices[event->choice].add(*event);
  Json list = Json::array();
  for (int index = 0; index < generation.choices(); ++index)
    list.push_back(choices[index].whole(generation.reply(index)));
  envelope.send_whole(std::move(list), generation, generation.choices());
}

}  // namespace

void create_chat_completion(Service& service, Exchange& exchange) {
  const Json json = parse_body(exchange.request().body);
  const Field body(json);
  Envelope envelope(kNames, body, service.name(), exchange);
  Job job = read_chat_job(body, service);
  const bool has_token_ids = body["return_token_ids"].boolean_or(false);
  std::vector<Choice> choices;
  choices.reserve(job.choices);
  for (int index = 0; index < job.choices; ++index) {
    choices.emplace_back(index, service, job.top_logprobs.has_value(), has_token_ids);
  }

  Generation generation = service.start(std::move(job), exchange);
  if (envelope.is_streamed()) {
    exchange.begin_stream();
    stream(generation, choices, envelope);
  } else {
    send_whole(generation, choices, envelope);
  }
}

}  // namespace benthic::openai
