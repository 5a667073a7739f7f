#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/drafter.h"
#include "engine/pacer.h"
#include "engine/saved_states.h"
#include "engine/sequence.h"
#include "memory/state_manager.h"

namespace benthic {

struct SchedulerOptions {
  int batch_tokens = 0;
  int max_sequences = 0;
  int checkpoint_stride = 0;
  double step_seconds = 0;
};

// Decides which sequences run, and how many tokens each adds to a step. It touches no tensor.
class Scheduler {
 public:
  using Sequences = std::vector<std::unique_ptr<Sequence>>;

  // `drafter` may be null.
  Scheduler(StateManager& memory, SavedStates& saved, Drafter* drafter, const SchedulerOptions& options);

  int running() const { return static_cast<int>(running_.size()); }
  int waiting() const { return static_cast<int>(waiting_.size()); }
  int64_t pauses() const { return pauses_; }
  void set_batch_tokens(int tokens) { options_.batch_tokens = tokens; }

  // Ids must rise.
  void add(std::unique_ptr<Sequence> sequence);
  void cancel(RequestId id);
  void cancel_all();

  // Starts what can start. Returns the running sequences that cannot go on without an image, oldest first.
  std::vector<Sequence*> prepare();
  // The sequences of the next step, each with its chunk and draft set and its pages reserved.
  const std::vector<Sequence*>& plan();
  // Takes the checkpoints that are due after the planned step, and learns from the time that it took.
  void complete(double seconds);
  // Ends every running sequence without trusting its state.
  void fail_running(const std::exception_ptr& error);
  // Ends every running sequence, and forgets every state without giving it back: the managers must be reset.
  void abandon(const std::exception_ptr& error);
  // Hands over the sequences that have ended, and sends those with a full context back to wait.
  Sequences collect();

  // Pauses a sequence, or else releases a saved state. False if there is neither.
  bool free_memory();
  // Called when memory may have come free.
  void retry_admission() { admission_blocked_ = false; }

 private:
  // In admission.cpp.
  enum class Admission { started, passed_over, no_room };
  void cancel_idle_work();
  void admit();
  Admission admit(Sequence& sequence);
  void release_saved_state();
  Admission try_to_start(Sequence& sequence);
  bool follow_leader(Sequence& sequence, int resumable);
  bool open(Sequence& sequence);
  bool fits_beside_running(const Sequence& sequence) const;
  void stop_running(Sequence& sequence);
  void pause_youngest();
  static void insert_by_age(Sequences& sequences, std::unique_ptr<Sequence> sequence);

  int tokens_to_checkpoint(const Sequence& sequence) const;
  void plan_drafts(std::span<Sequence* const> decoding);
  void plan_prefill(std::vector<Sequence*>& prefilling, int decodes);
  bool reserve(Sequence& sequence);

  StateManager& memory_;
  SavedStates& saved_;
  Drafter* drafter_;
  SchedulerOptions options_;
  const bool rewindable_;
  Pacer pacer_;
  Sequences waiting_;  // oldest first
  Sequences running_;  // oldest first
  std::vector<Sequence*> planned_;
  bool admission_blocked_ = false;
  int64_t steps_ = 0;
  int64_t pauses_ = 0;
};

}  // namespace benthic
