#include "server/activity.h"

#include <utility>

namespace benthic {
namespace {

constexpr size_t kMostRecent = 100;

Hash key_of(std::string_view salt) { return Hasher().add_text(salt).finish(); }

const char* ending_of(FinishReason reason) {
  switch (reason) {
    case FinishReason::stop_token:
    case FinishReason::stopped:
      return "stop";
    case FinishReason::max_tokens:
    case FinishReason::context_full:
      return "length";
    case FinishReason::cancelled:
      return "cancelled";
    case FinishReason::error:
      break;
  }
  return "error";
}

void complete(ReplyRecord& record, const Result& result) {
  record.state = ending_of(result.reason);
  record.prompt_tokens = result.prompt_tokens;
  record.reused = result.reused;
  record.computed = result.computed;
  record.generated = static_cast<int>(result.tokens.size());
  record.images_encoded = result.images_encoded;
  record.drafted = result.drafted;
  record.drafts_accepted = result.drafts_accepted;
  record.diverged_at = result.diverged_at;
  record.queue_seconds = result.queue_seconds;
  record.prefill_seconds = result.prefill_seconds;
  record.decode_seconds = result.decode_seconds;
}

}  // namespace

void Totals::add(const ReplyRecord& record) {
  ++replies;
  prompt_tokens += record.prompt_tokens;
  reused += record.reused;
  computed += record.computed;
  generated += record.generated;
  images_encoded += record.images_encoded;
  drafted += record.drafted;
  drafts_accepted += record.drafts_accepted;
  prefill_seconds += record.prefill_seconds;
  decode_seconds += record.decode_seconds;
}

void Histogram::add(double seconds) {
  for (size_t index = 0; index < kBounds.size(); ++index) at_most[index] += seconds <= kBounds[index];
  ++count;
  sum += seconds;
}

Activity::Ticket Activity::begin(ReplyRecord record, std::string_view salt) {
  const Hash key = key_of(salt);
  record.submitted_at = seconds_now();
  const std::lock_guard lock(mutex_);
  if (running_.empty()) advanced_at_ = record.submitted_at;
  const Ticket ticket{++last_ticket_};
  running_.emplace(ticket, Running{std::move(record), key});
  return ticket;
}

void Activity::note_progress(Ticket ticket, const Progress& progress) {
  const std::lock_guard lock(mutex_);
  advanced_at_ = seconds_now();
  ReplyRecord& record = running_.at(ticket).record;
  record.state = "prefill";
  record.prompt_tokens = progress.total;
  record.reused = progress.reused;
  record.computed = progress.done - progress.reused;
  record.prefill_seconds = progress.seconds;
  record.queue_seconds = advanced_at_ - record.submitted_at - progress.seconds;
}

void Activity::note_token(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  advanced_at_ = seconds_now();
  ReplyRecord& record = running_.at(ticket).record;
  record.state = "decode";
  ++record.generated;
  record.decode_seconds = advanced_at_ - record.submitted_at - record.queue_seconds - record.prefill_seconds;
}

ReplyRecord Activity::finish(Ticket ticket, const Result& result) {
  const std::lock_guard lock(mutex_);
  auto [record, salt] = std::move(running_.extract(ticket).mapped());
  complete(record, result);

  overall_.totals.add(record);
  ++overall_.endings[record.state];
  overall_.queue_time.add(record.queue_seconds);
  if (record.generated > 0) overall_.first_token_time.add(record.queue_seconds + record.prefill_seconds);
  overall_.reply_time.add(record.queue_seconds + record.prefill_seconds + record.decode_seconds);

  View& view = tenants_.use(salt).view;
  view.totals.add(record);
  view.recent.push_front(record);
  if (view.recent.size() > kMostRecent) view.recent.pop_back();
  return record;
}

void Activity::withdraw(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  running_.erase(ticket);
}

int Activity::seen_length(std::string_view salt, const Prompt& prompt) const {
  const Hash key = key_of(salt);
  const std::lock_guard lock(mutex_);
  const Tenant* tenant = tenants_.find(key);
  return tenant != nullptr ? tenant->prompts.longest_start_of(prompt) : 0;
}

void Activity::note_seen(std::string_view salt, const Prompt& prompt) {
  const Hash key = key_of(salt);
  const std::lock_guard lock(mutex_);
  tenants_.use(key).prompts.add(prompt);
}

void Activity::note_miss(std::string_view salt, const std::string& id, const Miss& miss) {
  const Hash key = key_of(salt);
  const std::lock_guard lock(mutex_);
  tenants_.use(key).view.last_miss = {miss, id, seconds_now()};
}

// Steps that recompute a paused reply report nothing, so the count of steps is a sign of life too.
double Activity::stalled_seconds(int64_t steps) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(steps_, steps) != steps) advanced_at_ = seconds_now();
  return running_.empty() ? 0 : seconds_now() - advanced_at_;
}

Activity::View Activity::view(std::string_view salt) const {
  const Hash key = key_of(salt);
  const std::lock_guard lock(mutex_);
  const Tenant* tenant = tenants_.find(key);
  View view = tenant != nullptr ? tenant->view : View();
  for (const auto& [ticket, running] : running_) {
    if (running.salt == key) view.running.push_front(running.record);
  }
  return view;
}

Activity::Overall Activity::overall() const {
  const std::lock_guard lock(mutex_);
  return overall_;
}

}  // namespace benthic
