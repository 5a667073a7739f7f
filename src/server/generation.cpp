#include "server/generation.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/system.h"
#include "engine/engine.h"
#include "server/cache_salt.h"
#include "server/generation_state.h"
#include "server/http/http_error.h"

namespace benthic {
namespace {

using Kind = Event::Kind;

// A reply that waits, or whose state is being computed again, has no events by which to learn of a shutdown.
constexpr double kAbortCheckSeconds = 0.5;

HttpError shutting_down() { return {503, "the server is shutting down"}; }

}  // namespace

Generation::State::State(GenerationContext& context, Exchange& exchange)
    : context_(context), exchange_(exchange), keep_alive_due_(seconds_now() + context.keep_alive_seconds) {}

Generation::State::~State() {
  if (concluded_ < submitted_) {
    for (int index = 0; index < submitted_; ++index) context_.engine.cancel(choices_[index].request);
  }
  {
    std::unique_lock lock(mutex_);
    finished_changed_.wait(lock, [this] { return finished_ == submitted_; });
  }
  if (submitted_ == 0) return;
  write_note();
  offer_next_turn();
}

void Generation::State::submit(std::vector<Job> jobs, Queueing queueing) {
  if (context_.aborted) throw shutting_down();
  int count = 0;
  for (const Job& job : jobs) count += job.choices;
  const int last = submitted_ + count;
  const int replies = context_.replies += count;
  try {
    if (replies > context_.capacity && queueing == Queueing::refused_when_full) {
      throw HttpError(503, fmt::format("the server is overloaded: it holds at most {} replies, running or waiting; try "
                                       "again shortly, or raise --max-queue",
                                       context_.capacity));
    }
    // Every grammar is checked before any work starts.
    std::deque<Request> requests;
    for (Job& given : jobs) {
      Job& job = jobs_.emplace_back(std::move(given));
      job.options.request.cache_salt = cache_salt_of(exchange_.request(), job.options.request.cache_salt);
      for (int number = 0; number < job.choices; ++number) {
        Choice& choice = choices_.emplace_back();
        choice.index = choices() - 1;
        choice.job = &job;
        requests.push_back(request_for(choice, number));
      }
    }
    for (Request& request : requests) submit_one(choices_[submitted_], std::move(request));
  } catch (...) {
    context_.replies -= last - submitted_;
    throw;
  }
}

Request Generation::State::request_for(Choice& choice, int number) {
  const Job& job = *choice.job;
  Request request = context_.replier.request(job.prompt, job.options, listener_for(choice),
                                             [this, &choice](Reply reply) { finish(choice, std::move(reply)); });
  request.sampling.choice = number;
  choice.leads = number == 0;
  if (choice.leads) choice.seen = context_.activity.seen_length(request.cache_salt, job.prompt);
  if (job.score_prompt) {
    request.on_logits = [this, &choice, &job](int position, std::span<const float> logits) {
      if (position + 1 >= std::ssize(job.prompt.tokens)) return;
      const Token token = job.prompt.tokens[position + 1];
      post({.kind = Kind::prompt_token,
            .choice = choice.index,
            .token = token,
            .logprobs = log_probabilities(logits, token, job.top_logprobs.value_or(0))});
    };
  }
  return request;
}

ReplyListener Generation::State::listener_for(Choice& choice) {
  const int index = choice.index;
  const auto post_text = [this, index](Kind kind) {
    return [this, index, kind](std::string_view text) {
      post({.kind = kind, .choice = index, .text = std::string(text)});
    };
  };
  const auto post_call = [this, index](Kind kind) {
    return [this, index, kind](int call_index, const ToolCall& call) {
      post({.kind = kind, .choice = index, .call_index = call_index, .call = call});
    };
  };
  ReplyListener listener;
  listener.on_progress = [this, &choice](const Progress& progress) {
    context_.activity.note_progress(choice.ticket, progress);
    post({.kind = Kind::progress, .choice = choice.index, .progress = progress});
  };
  listener.on_token = [this, &choice](Token token, std::span<const float> logits) {
    context_.activity.note_token(choice.ticket);
    Event event{.kind = Kind::token, .choice = choice.index, .token = token};
    if (const std::optional<int> top = choice.job->top_logprobs)
      event.logprobs = log_probabilities(logits, token, *top);
    post(std::move(event));
  };
  listener.on_reasoning = post_text(Kind::reasoning);
  listener.on_text = post_text(Kind::text);
  listener.on_call_start = post_call(Kind::call_start);
  listener.on_call_arguments = [this, index](int call_index, std::string_view text) {
    post({.kind = Kind::call_arguments, .choice = index, .text = std::string(text), .call_index = call_index});
  };
  listener.on_call_end = post_call(Kind::call_end);
  listener.is_cancelled = [this] { return context_.aborted.load(); };
  return listener;
}

void Generation::State::submit_one(Choice& choice, Request request) {
  const HttpRequest& asked = exchange_.request();
  const int prompt_tokens = static_cast<int>(request.prompt.size());
  choice.ticket = context_.activity.begin({.id = asked.id, .route = asked.path, .prompt_tokens = prompt_tokens},
                                          request.cache_salt);
  try {
    choice.request = context_.engine.submit(std::move(request));
  } catch (...) {
    context_.activity.withdraw(choice.ticket);
    throw;
  }
  ++submitted_;
}

void Generation::State::post(Event event) {
  const std::lock_guard lock(mutex_);
  if (skips_events_) return;
  posted_.push_back(std::move(event));
  if (posted_.size() == 1) exchange_.wake();
}

// The state may be destroyed as soon as the mutex is free again.
void Generation::State::finish(Choice& choice, Reply reply) {
  if (choice.stopped && reply.result.reason == FinishReason::cancelled) reply.result.reason = FinishReason::stopped;
  // With no token in common, the closest prompt may be another tenant's.
  if (reply.result.diverged_at == 0) reply.result.diverged_at.reset();
  choice.record = context_.activity.finish(choice.ticket, reply.result);
  choice.reply = std::move(reply);
  --context_.replies;
  const std::lock_guard lock(mutex_);
  posted_.push_back({.kind = Kind::done, .choice = choice.index});
  ++finished_;
  exchange_.wake();
  finished_changed_.notify_one();
}

std::optional<Event> Generation::State::next() {
  while (concluded_ < submitted_) {
    if (const double now = seconds_now(); now >= keep_alive_due_) {
      keep_alive_due_ = now + context_.keep_alive_seconds;
      if (exchange_.is_streaming()) return Event{.kind = Kind::keep_alive};
      exchange_.keep_alive();
    }
    if (ready_.empty()) {
      exchange_.wait(std::min(keep_alive_due_ - seconds_now(), kAbortCheckSeconds));
      const std::lock_guard lock(mutex_);
      ready_.swap(posted_);
      if (ready_.empty() && context_.aborted) throw shutting_down();
      continue;
    }
    Event event = std::move(ready_.front());
    ready_.pop_front();
    if (event.kind == Kind::done) conclude(choices_[event.choice]);
    return event;
  }
  return std::nullopt;
}

void Generation::State::wait() {
  {
    const std::lock_guard lock(mutex_);
    skips_events_ = true;
  }
  while (next()) continue;
}

void Generation::State::stop(int choice) {
  choices_.at(choice).stopped = true;
  context_.engine.cancel(choices_[choice].request);
}

void Generation::State::conclude(const Choice& choice) {
  ++concluded_;
  const Result& result = choice.reply.result;
  if (result.error) std::rethrow_exception(result.error);
  if (result.reason == FinishReason::cancelled) throw shutting_down();

  // Embeddings would crowd out the conversations that the diagnosis is for.
  const Job& job = *choice.job;
  const Request& request = job.options.request;
  if (!choice.leads || request.on_hidden || result.reused + result.computed < result.prompt_tokens) return;
  const PromptFacts prompt{static_cast<int>(job.prompt.tokens.size()), job.prompt.boundaries, choice.seen,
                           request.use_cache && !job.score_prompt};
  if (const std::optional<Miss> miss = diagnose(prompt, result)) {
    context_.activity.note_miss(request.cache_salt, exchange_.request().id, *miss);
  }
  if (request.use_cache && !result.truncated) context_.activity.note_seen(request.cache_salt, job.prompt);
}

void Generation::State::write_note() const {
  Totals totals;
  for (int index = 0; index < submitted_; ++index) totals.add(choices_[index].record);
  const ReplyRecord& first = choices_.front().record;
  std::string note = fmt::format("prompt={} reused={} computed={} generated={}", totals.prompt_tokens, totals.reused,
                                 totals.computed, totals.generated);
  if (totals.images_encoded > 0) note += fmt::format(" images_encoded={}", totals.images_encoded);
  if (submitted_ > 1) return exchange_.note(fmt::format("{} replies={}", note, submitted_));
  if (first.diverged_at) note += fmt::format(" diverged_at={}", *first.diverged_at);
  exchange_.note(fmt::format("{} queue={:.3f}s prefill={:.3f}s decode={:.3f}s finish={}", note, first.queue_seconds,
                             first.prefill_seconds, first.decode_seconds, first.state));
}

// Of several choices, nobody knows which the client will go on from.
void Generation::State::offer_next_turn() {
  Choice& choice = choices_.front();
  const Job& job = *choice.job;
  if (choices() > 1 || concluded_ == 0 || !job.conversation || !job.options.request.use_cache) return;
  if (choice.reply.result.error || context_.aborted || !context_.next_turns) return;
  context_.next_turns->add(std::move(*choice.job), std::move(choice.reply));
}

Generation::Generation(std::unique_ptr<State> state) : state_(std::move(state)) {}
Generation::Generation(Generation&&) noexcept = default;
Generation::~Generation() = default;

std::optional<Event> Generation::next() { return state_->next(); }
void Generation::wait() { state_->wait(); }
void Generation::stop(int choice) { state_->stop(choice); }
int Generation::choices() const { return state_->choices(); }
const Reply& Generation::reply(int choice) const { return state_->reply(choice); }

}  // namespace benthic
