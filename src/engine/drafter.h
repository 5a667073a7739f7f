#pragma once

#include <span>
#include <vector>

#include "engine/runner.h"
#include "engine/sequence.h"
#include "memory/state_manager.h"

namespace benthic {

struct DraftOrder {
  Sequence* sequence = nullptr;
  int most = 0;
};

// Drafts with a smaller model, which has pages and a prefix tree of its own. Its state for a sequence holds real
// tokens only: drafting is a trial that is always undone, and the next round reads the accepted tokens in one batch.
class Drafter {
 public:
  // Throws if the vocabularies differ by more than padding.
  Drafter(Model& model, Backend& backend, const MemoryOptions& memory, int target_vocabulary_size);

  // Sets the draft of each sequence that it has caught up with, after reading about `allowance` tokens of backlog.
  // No request fails for a draft: a model that fails is set aside, with a notice. Only a DeviceError is passed on.
  void draft(std::span<const DraftOrder> orders, int allowance);
  // Called when the sequence stops running, before its history changes.
  void close(Sequence& sequence);

  StateManager& memory() { return memory_; }
  double seconds() const { return runner_.seconds(); }

 private:
  struct Trial {
    Sequence* sequence = nullptr;
    int most = 0;
    SequenceState state;
  };

  void draft_or_throw(std::span<const DraftOrder> orders, int allowance);
  bool read_backlog(std::span<const DraftOrder> orders, int& allowance);
  void run_trials(std::vector<Trial>& trials);
  bool extend(Trial& trial, std::span<const float> logits);
  void end_trials(std::vector<Trial>& trials);

  Backend& backend_;
  StateManager memory_;
  Runner runner_;
  std::vector<float> padded_logits_;  // as wide as the target's
  bool is_set_aside_ = false;
};

}  // namespace benthic
