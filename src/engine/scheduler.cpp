#include "engine/scheduler.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace benthic {
namespace {

// Beyond this many tokens a step is bound by arithmetic, not by reading the weights, so drafts are no longer cheap.
constexpr int kCheapTokens = 32;
// Short prompts go first, except in one step of this many, which keeps the oldest prompt moving.
constexpr int kSeniorityPeriod = 4;

// Tokens until the sequence, or one that waits for it, can start its reply.
int work_left(const Sequence* sequence) {
  const auto awaited = sequence->awaited.upper_bound(sequence->state.length);
  return awaited == sequence->awaited.end() ? sequence->remaining() : *awaited - sequence->state.length;
}

}  // namespace

Scheduler::Scheduler(StateManager& memory, SavedStates& saved, Drafter* drafter, const SchedulerOptions& options)
    : memory_(memory),
      saved_(saved),
      drafter_(drafter),
      options_(options),
      rewindable_(is_rewindable(memory.layout())),
      pacer_(options.step_seconds) {}

int Scheduler::tokens_to_checkpoint(const Sequence& sequence) const {
  int tokens = std::numeric_limits<int>::max();
  if (!sequence.uses_cache()) return tokens;
  const int length = sequence.state.length;
  if (!rewindable_) tokens = options_.checkpoint_stride - length % options_.checkpoint_stride;
  const auto next = sequence.checkpoints.upper_bound(length);
  return next == sequence.checkpoints.end() ? tokens : std::min(tokens, *next - length);
}

void Scheduler::plan_drafts(std::span<Sequence* const> decoding) {
  const int decodes = static_cast<int>(decoding.size());
  if (decodes == 0 || 2 * decodes > kCheapTokens) return;
  const int share = decodes == 1 ? std::numeric_limits<int>::max() : kCheapTokens / decodes - 1;

  std::vector<DraftOrder> orders;
  for (Sequence* sequence : decoding) {
    const Speculation& speculation = sequence->request().speculation;
    const int most = std::min({share, sequence->draft_room(), tokens_to_checkpoint(*sequence) - 1});
    if (most < std::max(1, speculation.min_tokens)) continue;
    if (speculation.lookup) sequence->draft = sequence->lookup.draft(sequence->history.tokens, most);
    if (std::ssize(sequence->draft) < speculation.min_tokens) sequence->draft.clear();
    // A draft that leaves what the constraint forces is sure to fail.
    std::vector<Token> expected = sequence->expected(most);
    if (std::ranges::mismatch(expected, sequence->draft).in1 != expected.end()) sequence->draft = std::move(expected);
    if (sequence->draft.empty() && !sequence->finished() && speculation.draft_model && drafter_ != nullptr)
      orders.push_back({sequence, most});
  }
  if (orders.empty()) return;

  const int depth = orders.front().sequence->state.length;
  drafter_->draft(orders, std::min(options_.batch_tokens, pacer_.allowance(decodes - 1, depth)));
  for (const auto& [sequence, most] : orders) {
    if (std::ssize(sequence->draft) < sequence->request().speculation.min_tokens) sequence->draft.clear();
  }
}

void Scheduler::plan_prefill(std::vector<Sequence*>& prefilling, int decodes) {
  const auto urgency = [](const Sequence* sequence) { return std::pair(work_left(sequence), sequence->id); };
  if (++steps_ % kSeniorityPeriod != 0) std::ranges::sort(prefilling, {}, urgency);
  int planned = 0;
  bool a_prompt_ends = false;
  for (Sequence* sequence : prefilling) {
    // Idle work takes short steps too, as if beside a decode, so that the next request does not wait for it.
    const int beside = std::max(decodes, sequence->request().when_idle ? 1 : 0);
    const int room = std::min(options_.batch_tokens, pacer_.allowance(beside, sequence->state.length)) - planned;
    // A long prompt may not hold up the first token of one that has overtaken it.
    if (room <= 0 || (a_prompt_ends && decodes == 0 && sequence->remaining() > room)) break;
    sequence->chunk = std::min({room, sequence->ready(), tokens_to_checkpoint(*sequence)});
    planned += sequence->chunk;
    a_prompt_ends = a_prompt_ends || sequence->chunk == sequence->remaining();
  }
}

// False if the sequence itself had to be paused. Only younger ones, which have reserved nothing yet, give way to it.
bool Scheduler::reserve(Sequence& sequence) {
  const auto end = [&] { return sequence.state.length + sequence.chunk + static_cast<int>(sequence.draft.size()); };
  while (!memory_.reserve(sequence.state, end())) {
    if (!sequence.draft.empty()) {
      sequence.draft.clear();
    } else if (running_.back().get() != &sequence) {
      pause_youngest();
    } else if (sequence.chunk > 1) {
      sequence.chunk /= 2;
    } else if (running_.size() > 1) {
      pause_youngest();
      return false;
    } else {
      release_saved_state();
    }
  }
  return true;
}

std::vector<Sequence*> Scheduler::prepare() {
  admit();
  std::vector<Sequence*> stalled;
  for (const auto& sequence : running_) {
    if (!sequence->finished() && sequence->awaits_image()) stalled.push_back(sequence.get());
  }
  return stalled;
}

const std::vector<Sequence*>& Scheduler::plan() {
  std::vector<Sequence*> decoding;
  std::vector<Sequence*> prefilling;
  for (const auto& sequence : running_) {
    sequence->chunk = 0;
    sequence->draft.clear();
    if (sequence->finished() || sequence->awaits_image()) continue;
    if (sequence->remaining() <= 1) sequence->chunk = sequence->remaining();
    (sequence->remaining() <= 1 ? decoding : prefilling).push_back(sequence.get());
  }
  plan_drafts(decoding);
  int decodes = 0;
  for (const Sequence* sequence : decoding) decodes += 1 + static_cast<int>(sequence->draft.size());
  plan_prefill(prefilling, decodes);

  planned_.clear();
  // By index, because reserving may pause sequences at the back.
  for (size_t index = 0; index < running_.size(); ++index) {
    Sequence& sequence = *running_[index];
    if (sequence.finished()) continue;
    if (sequence.remaining() == 0 || (sequence.chunk > 0 && reserve(sequence))) planned_.push_back(&sequence);
  }
  return planned_;
}

void Scheduler::complete(double seconds) {
  int decodes = 0;
  int prompt_tokens = 0;
  int depth = 0;
  for (Sequence* sequence : planned_) {
    if (sequence->chunk == 0) continue;
    const int length = sequence->state.length;
    if (sequence->checkpoints.contains(length) || (!rewindable_ && length % options_.checkpoint_stride == 0)) {
      memory_.checkpoint(sequence->state, sequence->history);
    }
    if (sequence->chunk == 1) {
      decodes += 1 + static_cast<int>(sequence->draft.size());
    } else {
      prompt_tokens += sequence->chunk;
      depth = std::max(depth, length);
    }
  }
  if (decodes + prompt_tokens > 0) pacer_.record(decodes, prompt_tokens, depth, seconds);
}

}  // namespace benthic
