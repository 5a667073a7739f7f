// How sequences join and leave the scheduler's running set.

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "engine/scheduler.h"

namespace benthic {
namespace {

// A shorter prefix is quicker to compute again than to wait for or to checkpoint.
constexpr int kWorthSharing = 16;

}  // namespace

void Scheduler::insert_by_age(Sequences& sequences, std::unique_ptr<Sequence> sequence) {
  const auto place = std::ranges::upper_bound(sequences, sequence->id, {}, &Sequence::id);
  sequences.insert(place, std::move(sequence));
}

void Scheduler::add(std::unique_ptr<Sequence> sequence) {
  if (!sequence->request().when_idle) cancel_idle_work();
  if (rewindable_) sequence->checkpoints.clear();
  sequence->checkpoints.insert(sequence->prompt_end());
  waiting_.push_back(std::move(sequence));
}

void Scheduler::cancel(RequestId id) {
  for (const Sequences* sequences : {&waiting_, &running_}) {
    const auto found = std::ranges::lower_bound(*sequences, id, {}, &Sequence::id);
    if (found != sequences->end() && (*found)->id == id) (*found)->finish(FinishReason::cancelled);
  }
}

void Scheduler::cancel_all() {
  for (const Sequences* sequences : {&waiting_, &running_}) {
    for (const auto& sequence : *sequences) sequence->finish(FinishReason::cancelled);
  }
}

void Scheduler::cancel_idle_work() {
  for (const Sequences* sequences : {&waiting_, &running_}) {
    for (const auto& sequence : *sequences) {
      if (sequence->request().when_idle) sequence->finish(FinishReason::cancelled);
    }
  }
}

// In order of arrival, so that a large request is not kept out for ever by small ones.
void Scheduler::admit() {
  auto next = waiting_.begin();
  while (next != waiting_.end() && !admission_blocked_ && running() < options_.max_sequences) {
    const Admission admission = admit(**next);
    admission_blocked_ = admission == Admission::no_room;
    if (admission != Admission::started) {
      ++next;
      continue;
    }
    insert_by_age(running_, std::move(*next));
    next = waiting_.erase(next);
  }
}

Scheduler::Admission Scheduler::admit(Sequence& sequence) {
  if (sequence.finished() || (sequence.request().when_idle && !running_.empty())) return Admission::passed_over;
  if (sequence.leader != nullptr && sequence.leader->state.length < sequence.shared_length) {
    return Admission::passed_over;
  }
  try {
    while (true) {
      const Admission admission = try_to_start(sequence);
      if (admission != Admission::no_room || !running_.empty()) return admission;
      release_saved_state();
    }
  } catch (const OverBudget&) {
    sequence.fail(std::current_exception());
    return Admission::passed_over;
  } catch (...) {
    sequence.fail(std::current_exception());
    throw;
  }
}

// The last resort of a sequence that has the engine to itself. The context is sized so that it then fits.
void Scheduler::release_saved_state() {
  if (saved_.release_oldest()) return;
  throw OverBudget(fmt::format("the request does not fit in the memory budget of {}; raise the budget",
                               format_bytes(memory_.pools().budget())));
}

Scheduler::Admission Scheduler::try_to_start(Sequence& sequence) {
  sequence.leader = nullptr;
  Reuse reuse;
  if (sequence.uses_cache()) {
    reuse = memory_.find(sequence.history, sequence.first_needed());
    if (follow_leader(sequence, reuse.resumable)) return Admission::passed_over;
  }
  if (!open(sequence)) return Admission::no_room;
  if (!running_.empty() && !fits_beside_running(sequence)) {
    memory_.drop(sequence.state);
    return Admission::no_room;
  }

  if (reuse.diverges && !sequence.started()) sequence.result.diverged_at = reuse.matched;
  // Where two histories part, a third is likely to.
  if (!rewindable_ && reuse.matched >= sequence.state.length + kWorthSharing)
    sequence.checkpoints.insert(reuse.matched);
  sequence.start();
  return Admission::started;
}

bool Scheduler::follow_leader(Sequence& sequence, int resumable) {
  const int first_needed = sequence.first_needed();
  const int most = first_needed + 1 == sequence.history.size() ? first_needed + 1 : first_needed;
  Sequence* leader = nullptr;
  int longest = resumable + kWorthSharing - 1;
  for (const auto& other : running_) {
    if (!other->uses_cache() || other->remaining() <= 1) continue;
    const int length = std::min(most, sequence.history.common_prefix(other->history));
    if (length <= longest || length <= other->state.length) continue;
    leader = other.get();
    longest = length;
  }
  if (leader == nullptr) return false;
  sequence.leader = leader;
  sequence.shared_length = longest;
  leader->checkpoints.insert(longest);
  leader->awaited.insert(longest);
  return true;
}

bool Scheduler::open(Sequence& sequence) {
  const int first_needed = sequence.first_needed();
  std::optional<SequenceState> state;
  if (sequence.uses_cache()) {
    state = memory_.open_cached(sequence.history, first_needed);
  } else if (const SequenceState* saved = saved_.find(sequence.request().resume_from, sequence.history, first_needed)) {
    state = memory_.open_copy(*saved, true);
  } else {
    state = memory_.open_empty();
  }
  if (state) sequence.state = std::move(*state);
  return state.has_value();
}

// Every known token of every sequence must fit, with room for one more. Replies are not provided for, since most are
// far shorter than their limit.
bool Scheduler::fits_beside_running(const Sequence& sequence) const {
  const auto bytes_ahead = [&](const Sequence& one) {
    return memory_.bytes_to_reach(one.state, one.history.size() + 1, options_.batch_tokens);
  };
  uint64_t bytes = memory_.pools().active_bytes() + bytes_ahead(sequence);
  for (const auto& other : running_) bytes += bytes_ahead(*other);
  return bytes <= memory_.pools().budget();
}

void Scheduler::stop_running(Sequence& sequence) {
  if (drafter_ != nullptr) drafter_->close(sequence);
  if (sequence.finished() && sequence.request().save_state && sequence.state.length > 0) {
    memory_.detach(sequence.state, sequence.history);
    sequence.result.saved = saved_.add(std::exchange(sequence.state, {}), sequence.history);
  } else {
    memory_.close(sequence.state, sequence.history);
  }
  if (!sequence.awaited.empty()) {
    for (const auto& other : waiting_) {
      if (other->leader == &sequence) other->leader = nullptr;
    }
  }
  sequence.awaited.clear();
  admission_blocked_ = false;
}

// Its state goes to the cache, which gives up only as much of it as the others need.
void Scheduler::pause_youngest() {
  stop_running(*running_.back());
  insert_by_age(waiting_, std::move(running_.back()));
  running_.pop_back();
  ++pauses_;
}

bool Scheduler::free_memory() {
  if (running_.empty()) return saved_.release_oldest();
  pause_youngest();
  return true;
}

void Scheduler::fail_running(const std::exception_ptr& error) {
  for (const auto& sequence : running_) {
    sequence->fail(error);
    memory_.drop(sequence->state);
    if (sequence->draft_state) drafter_->memory().drop(*sequence->draft_state);
  }
}

void Scheduler::abandon(const std::exception_ptr& error) {
  // collect() may have been cut short.
  std::erase(running_, nullptr);
  for (const auto& sequence : running_) sequence->fail(error);
  for (const Sequences* sequences : {&waiting_, &running_}) {
    for (const auto& sequence : *sequences) {
      sequence->state = {};
      sequence->draft_state.reset();
    }
  }
  admission_blocked_ = false;
}

Scheduler::Sequences Scheduler::collect() {
  for (std::unique_ptr<Sequence>& sequence : running_) {
    if (!sequence->finished() && !sequence->needs_shift()) continue;
    stop_running(*sequence);
    if (!sequence->finished()) sequence->shift();
    insert_by_age(waiting_, std::move(sequence));
  }
  std::erase(running_, nullptr);

  Sequences ended;
  for (std::unique_ptr<Sequence>& sequence : waiting_) {
    if (sequence->finished()) ended.push_back(std::move(sequence));
  }
  std::erase(waiting_, nullptr);
  if (!ended.empty()) admission_blocked_ = false;
  return ended;
}

}  // namespace benthic
