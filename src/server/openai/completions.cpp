#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/common_fields.h"
#include "server/llama/infill.h"
#include "server/openai/envelope.h"
#include "server/openai/fields.h"
#include "server/openai/handlers.h"
#include "server/openai/results.h"
#include "server/service.h"
#include "text/utf8.h"

namespace benthic::openai {
namespace {

constexpr Envelope::Names kNames = {"cmpl-", "text_completion", "text_completion"};
constexpr int kDefaultMaxTokens = 16;  // the protocol's

// The text of one choice that has not been sent yet, and its tokens.
class Choice {
 public:
  Choice(int index, const Tokenizer& tokenizer, bool has_logprobs)
      : index_(index), tokenizer_(tokenizer), has_logprobs_(has_logprobs) {}

  // Begins with the prompt. Its tokens may spell more than its text at the start: a BOS, or SentencePiece's space.
  void echo(std::string text, const std::vector<Token>& tokens) {
    text_ = std::move(text);
    if (!has_logprobs_ || tokens.empty()) return;
    offset_ = count_utf8(text_);
    for (const Token token : tokens) offset_ -= count_utf8(tokenizer_.piece(token));
    add_token(tokens.front(), nullptr, nullptr);
  }

  void add(const Event& event) {
    if (event.kind == Event::Kind::text) text_ += event.text;
    if (!has_logprobs_ || (event.kind != Event::Kind::token && event.kind != Event::Kind::prompt_token)) return;
    Json top = Json::object();
    for (const auto& [token, logprob] : event.logprobs.top)
      top.emplace(token_name(tokenizer_, token), finite_logprob(logprob));
    top.emplace(token_name(tokenizer_, event.token), finite_logprob(event.logprobs.chosen));
    add_token(event.token, finite_logprob(event.logprobs.chosen), std::move(top));
  }

  Json empty_chunk() const {
    return {{"index", index_}, {"text", ""}, {"logprobs", nullptr}, {"finish_reason", nullptr}};
  }

  Json take() {
    Json choice = empty_chunk();
    choice["text"] = std::exchange(text_, {});
    if (has_logprobs_) choice["logprobs"] = std::exchange(logprobs_, no_logprobs());
    return choice;
  }

  Json take_last(const Reply& reply) {
    Json choice = take();
    choice["finish_reason"] = is_cut_short(reply) ? "length" : "stop";
    return choice;
  }

 private:
  static Json no_logprobs() {
    Json lists;
    for (const char* name : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) lists[name] = Json::array();
    return lists;
  }

  void add_token(Token token, Json logprob, Json top) {
    logprobs_["tokens"].push_back(token_name(tokenizer_, token));
    logprobs_["token_logprobs"].push_back(std::move(logprob));
    logprobs_["top_logprobs"].push_back(std::move(top));
    logprobs_["text_offset"].push_back(std::max<int64_t>(offset_, 0));
    offset_ += count_utf8(tokenizer_.piece(token));
  }

  int index_;
  const Tokenizer& tokenizer_;
  bool has_logprobs_;
  std::string text_;
  Json logprobs_ = no_logprobs();
  int64_t offset_ = 0;  // of the next token, in characters of the choice's whole text
};

Job read_prompt(const Field& prompt, const Field& suffix, const Service& service) {
  if (suffix.text_or("").empty()) {
    Job job = service.text_job(read_prompt_tokens(prompt, service));
    if (job.prompt.tokens.empty()) prompt.refuse("must not be empty");
    return job;
  }
  // The protocol has no way to say that code was left out, so what does not fit is an overflow.
  const llama::InfillFormat format(service.tokenizer(), service.model().metadata);
  if (!service.shifts_context()) service.check_bytes(prompt.text() + suffix.text());
  Job job = service.text_job(format.prompt({prompt.text(), suffix.text()}, std::numeric_limits<int>::max()));
  for (const Token token : format.stop_tokens()) job.prompt.stop_tokens.push_back(token);
  return job;
}

void read_options(const Field& body, const Service& service, Job& job) {
  read_reply_fields(body, service.tokenizer(), job.options);
  if (const Field limit = body["max_tokens"].otherwise(body["n_predict"])) {
    read_max_tokens(limit, job.options);
  } else {
    job.options.request.max_tokens = kDefaultMaxTokens;
  }
  read_answer_format(body, body["response_format"], job.options);
  if (const Field count = body["logprobs"]) job.top_logprobs = count.integer(0, kMostTopLogprobs);
}

void stream(Generation& generation, std::vector<Choice>& choices, int choices_per_prompt, Envelope& envelope) {
  while (const std::optional<Event> event = generation.next()) {
    Choice& choice = choices[event->choice];
    choice.add(*event);
    if (event->kind == Event::Kind::keep_alive) {
      const std::optional<int> open = envelope.open_choice(generation);
      if (open) envelope.send_chunk(choices[*open].empty_chunk());
    } else if (event->kind == Event::Kind::progress) {
      if (event->choice % choices_per_prompt == 0) envelope.send_progress(choice.empty_chunk(), event->progress);
    } else if (event->kind == Event::Kind::text) {
      envelope.send_chunk(choice.take());
    } else if (event->kind == Event::Kind::done) {
      envelope.send_last_chunk(choice.take_last(generation.reply(event->choice)), generation, event->choice);
    }
  }
  envelope.end_stream(generation, choices_per_prompt);
}

void send_whole(Generation& generation, std::vector<Choice>& choices, int choices_per_prompt,
                const Envelope& envelope) {
  while (const std::optional<Event> event = generation.next()) choices[event->choice].add(*event);
  Json list = Json::array();
  for (int index = 0; index < generation.choices(); ++index)
    list.push_back(choices[index].take_last(generation.reply(index)));
  envelope.send_whole(std::move(list), generation, choices_per_prompt);
}

}  // namespace

void create_completion(Service& service, Exchange& exchange) {
  const Json json = parse_body(exchange.request().body);
  const Field body(json);
  Envelope envelope(kNames, body, service.name(), exchange);
  const int count = body["n"] ? body["n"].integer(1, kMostChoices) : 1;
  if (body["best_of"] && body["best_of"].integer() > count)
    body["best_of"].refuse("may not exceed n; replies are not ranked");
  const bool echoes = body["echo"].boolean_or(false);
  if (echoes && !body["suffix"].text_or("").empty()) body["echo"].refuse("cannot be used with suffix");

  std::vector<Job> jobs;
  std::vector<Choice> choices;
  for (const Field& prompt : split_texts(body["prompt"], kMostChoices / count)) {
    Job& job = jobs.emplace_back(read_prompt(prompt, body["suffix"], service));
    read_options(body, service, job);
    job.choices = count;
    check_copies(job, service);
    job.score_prompt = echoes && job.top_logprobs;
    for (int index = 0; index < count; ++index) {
      Choice& choice = choices.emplace_back(std::ssize(choices), service.tokenizer(), job.top_logprobs.has_value());
      if (!echoes) continue;
      choice.echo(prompt.is_text() ? prompt.text() : service.tokenizer().decode(job.prompt.tokens), job.prompt.tokens);
    }
  }

  Generation generation = service.start(std::move(jobs), exchange);
  if (envelope.is_streamed()) {
    exchange.begin_stream();
    stream(generation, choices, count, envelope);
  } else {
    send_whole(generation, choices, count, envelope);
  }
}

}  // namespace benthic::openai
