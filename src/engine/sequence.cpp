#include "engine/sequence.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/system.h"
#include "engine/constraint.h"

namespace benthic {
namespace {

// A shift must drop something, however much is to be kept.
constexpr int kLeastShiftable = 4;

void check_tokens(std::span<const Token> tokens, const char* field, int vocabulary_size) {
  for (const Token token : tokens) {
    if (token >= 0 && token < vocabulary_size) continue;
    fail(ErrorKind::invalid_argument, "{} has the token {}; this model's tokens are 0 to {}", field, token,
         vocabulary_size - 1);
  }
}

void check_at_least(int value, int least, const char* field) {
  if (value < least) fail(ErrorKind::invalid_argument, "{} is {}; it must be at least {}", field, value, least);
}

void check_request(const Request& request, int context, int vocabulary_size) {
  const auto prompt_size = std::ssize(request.prompt);
  const auto known = prompt_size + std::ssize(request.forced);
  if (known == 0) fail(ErrorKind::invalid_argument, "the prompt is empty; give at least one token");
  if (known > context && !request.context_shift) {
    fail(ErrorKind::context_overflow, "the prompt has {} tokens, but the context holds {}; shorten it or raise -c",
         known, context);
  }
  if (prompt_size >= context && request.context_shift && (request.on_logits || request.on_hidden)) {
    fail(ErrorKind::context_overflow,
         "a context shift would drop prompt tokens whose outputs are wanted: {} tokens in a context of {}; raise -c",
         prompt_size, context);
  }
  check_tokens(request.prompt, "the prompt", vocabulary_size);
  check_tokens(request.forced, "the forced continuation", vocabulary_size);
  check_at_least(request.max_tokens, 0, "the limit on new tokens");
  check_at_least(request.keep, -1, "the number of tokens to keep");
  check_at_least(request.logits_from, 0, "the first position for logits");
  check_at_least(request.hidden_from, 0, "the first position for hidden rows");
  check_at_least(request.speculation.min_tokens, 0, "the shortest draft");
  check_at_least(request.speculation.max_tokens, 0, "the longest draft");
  if (const float least = request.speculation.min_probability; !(least >= 0 && least <= 1)) {
    fail(ErrorKind::invalid_argument, "the least probability of a draft is {}; it must be from 0 to 1", least);
  }
  for (const int boundary : request.boundaries) {
    if (boundary >= 0 && boundary <= prompt_size) continue;
    fail(ErrorKind::invalid_argument, "the boundary {} is outside the prompt of {} tokens", boundary, prompt_size);
  }
}

}  // namespace

Sequence::Sequence(Request request, int context, const ModelFacts& model, const VisionEncoder* encoder)
    : request_(std::move(request)),
      sampler_(request_.sampling, model.vocabulary_size),
      context_(context),
      next_logits_(request_.logits_from),
      next_hidden_(request_.hidden_from),
      submitted_at_(seconds_now()) {
  check_request(request_, context, model.vocabulary_size);
  check_inserts(request_.inserts, static_cast<int>(request_.prompt.size()), model.input_width, encoder);
  history.tokens = std::move(request_.prompt);
  inserts = PlacedInserts(std::move(request_.inserts), encoder);
  for (size_t index = 0; const EmbeddedSpan& span : inserts.spans()) {
    // Histories are matched from the start, so the first token speaks for the rest.
    history.contents[span.start] = inserts.at(index++).content;
    checkpoints.insert(span.end());
  }
  if (!request_.cache_salt.empty()) history.salt = Hasher().add_text(request_.cache_salt).finish();
  checkpoints.insert(request_.boundaries.begin(), request_.boundaries.end());
  keep_ =
      inserts.start_of_whole(std::min(request_.keep < 0 ? history.size() : request_.keep, context - kLeastShiftable));
  if (needs_shift()) shift();

  prompt_end_ = history.size();
  result.prompt_tokens = prompt_end_;
  if (history.tokens.empty()) history.tokens.push_back(request_.forced[next_forced_++]);
}

template <class Action>
void Sequence::guarded(const Action& action) {
  if (finished_) return;
  try {
    action();
  } catch (...) {
    fail(std::current_exception());
  }
}

int Sequence::first_with_logits() const {
  const int last = history.size() - 1;
  return request_.on_logits ? std::min(next_logits_ - dropped_, last) : last;
}

int Sequence::first_needed() const {
  const bool owes_hidden = request_.on_hidden && next_hidden_ < prompt_end_;
  return owes_hidden ? std::min(next_hidden_, first_with_logits()) : first_with_logits();
}

bool Sequence::needs_last_logits() const {
  return request_.on_logits || (next_forced_ == request_.forced.size() && request_.max_tokens > 0);
}

int Sequence::draft_room() const {
  if (result.tokens.empty() || remaining() != 1) return 0;
  const int to_limit = request_.max_tokens - static_cast<int>(result.tokens.size()) - 1;
  return std::min({request_.speculation.max_tokens, to_limit, context_ - history.size() - 1});
}

std::vector<Token> Sequence::expected(int most) {
  std::vector<Token> tokens;
  if (request_.constraint) guarded([&] { tokens = request_.constraint->expected(most); });
  BENTHIC_CHECK(std::ssize(tokens) <= most);
  return tokens;
}

Token Sequence::choose(std::span<const float> logits, int drafted) {
  return sampler_.sample(logits, {history.tokens, result.tokens.size() + drafted, static_cast<uint64_t>(dropped_)});
}

void Sequence::start() {
  const bool is_first = !started_at_;
  if (is_first) started_at_ = seconds_now();
  if (is_first && prompt_end_ == 0) prefilled_at_ = started_at_;
  const int gained = std::max(0, std::min(state.length, prompt_end_) - reached_);
  result.reused += gained;
  reached_ = std::max(reached_, state.length);
  if (is_first || gained > 0) report_progress();
}

void Sequence::count_computed(int count) {
  const int end = state.length + count;
  const int of_prompt = std::max(0, std::min(end, prompt_end_) - reached_);
  result.computed += of_prompt;
  result.recomputed += std::min(end, reached_) - state.length;
  reached_ = std::max(reached_, end);
  if (of_prompt > 0) report_progress();
}

void Sequence::count_draft(int accepted) {
  result.drafted += static_cast<int>(draft.size());
  result.drafts_accepted += accepted;
  reached_ = std::max(reached_, state.length + chunk + accepted);
}

void Sequence::report_progress() {
  if (!request_.on_progress) return;
  guarded([&] {
    const int done = result.reused + result.computed;
    if (!request_.on_progress({result.prompt_tokens, result.reused, done, seconds_now() - *started_at_})) {
      finish(FinishReason::stopped);
    }
  });
}

void Sequence::take_hidden(int index, std::span<const float> hidden) {
  if (!request_.on_hidden || index != next_hidden_ || index >= prompt_end_) return;
  guarded([&] { request_.on_hidden(next_hidden_++, hidden); });
}

void Sequence::take_logits(int index, std::span<const float> logits) {
  guarded([&] {
    if (request_.on_logits && index + dropped_ == next_logits_) request_.on_logits(next_logits_++, logits);
    if (index + 1 == history.size()) add_token(logits);
  });
}

std::span<const float> Sequence::constrained(std::span<const float> logits) {
  const std::span<const uint64_t> allowed =
      request_.constraint ? request_.constraint->allowed() : std::span<const uint64_t>();
  if (allowed.empty()) return logits;
  masked_logits_.assign(logits.size(), -INFINITY);
  for (size_t word = 0; word < allowed.size() && word * 64 < logits.size(); ++word) {
    const size_t first = word * 64;
    if (allowed[word] == ~uint64_t{0} && first + 64 <= logits.size()) {
      std::copy_n(&logits[first], 64, &masked_logits_[first]);
      continue;
    }
    for (uint64_t bits = allowed[word]; bits != 0; bits &= bits - 1) {
      const size_t token = first + std::countr_zero(bits);
      if (token < logits.size()) masked_logits_[token] = logits[token];
    }
  }
  return masked_logits_;
}

void Sequence::add_token(std::span<const float> logits) {
  if (!prefilled_at_) prefilled_at_ = seconds_now();
  if (next_forced_ < request_.forced.size()) return history.tokens.push_back(request_.forced[next_forced_++]);
  if (request_.max_tokens == 0) return finish(FinishReason::max_tokens);
  if (history.size() >= context_) return finish(FinishReason::context_full);

  const Token token = choose(constrained(logits), 0);
  if (std::ranges::find(request_.stop_tokens, token) != request_.stop_tokens.end()) {
    result.stop_token = token;
    return finish(FinishReason::stop_token);
  }
  history.tokens.push_back(token);
  result.tokens.push_back(token);
  if (request_.constraint) request_.constraint->accept(token);
  if (request_.on_token && !request_.on_token(token, logits)) return finish(FinishReason::stopped);
  if (std::ssize(result.tokens) == request_.max_tokens) return finish(FinishReason::max_tokens);
  if (history.size() == context_ && !request_.context_shift) return finish(FinishReason::context_full);
}

// Always by the same amount, so that a conversation which comes back too long is cut where its reply was. An image
// goes whole or not at all.
void Sequence::shift() {
  const int half = (context_ - keep_) / 2;
  const int count = inserts.end_of_whole(keep_ + round_up(history.size() - context_ + 1, half)) - keep_;
  if (count == history.size()) {
    benthic::fail(ErrorKind::context_overflow, "the prompt's embeddings fill the context of {} tokens; raise -c",
                  context_);
  }
  inserts.erase(keep_, count);
  history.erase(keep_, count);
  dropped_ += count;
  reached_ = std::max(0, reached_ - count);
  prompt_end_ = 0;
  lookup = {};
  result.truncated = true;

  std::set<int> moved{keep_};
  for (const int length : checkpoints) moved.insert(length <= keep_ ? length : std::max(keep_, length - count));
  checkpoints = std::move(moved);
}

void Sequence::finish(FinishReason reason) {
  if (std::exchange(finished_, true)) return;
  const double now = seconds_now();
  result.reason = reason;
  result.queue_seconds = started_at_.value_or(now) - submitted_at_;
  result.prefill_seconds = prefilled_at_.value_or(now) - started_at_.value_or(now);
  result.decode_seconds = now - prefilled_at_.value_or(now);
}

void Sequence::fail(std::exception_ptr error) {
  if (!finished_) result.error = std::move(error);
  finish(FinishReason::error);
}

}  // namespace benthic
