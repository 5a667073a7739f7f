#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/runner.h"
#include "engine/sequence.h"
#include "memory/state_manager.h"

namespace benthic {

// Carries out a planned step: computes the chunks and drafts, hands each sequence its logits, and keeps the drafted
// tokens that equal what the sequence then chose.
class Stepper {
 public:
  Stepper(Model& model, Backend& backend, StateManager& memory);

  void run(std::span<Sequence* const> sequences);

  int64_t tokens_computed() const { return tokens_computed_; }
  double model_seconds() const { return runner_.seconds(); }
  double sampling_seconds() const { return sampling_seconds_; }

 private:
  struct Work {
    Sequence* sequence = nullptr;
    int first_output = 0;           // the index in the sequence of the first token with a hidden row
    const float* hidden = nullptr;  // that row
    int accepted = 0;               // of the draft
    bool verifying = true;          // every drafted token so far was right
  };
  struct LogitsRow {
    Work* work = nullptr;
    int index = 0;  // in the sequence
  };

  void compute();
  void deliver_logits();
  void deliver(const LogitsRow& row, std::span<const float> logits);
  void keep_results();
  const float* hidden_row(const Work& work, int index) const;

  StateManager& memory_;
  Runner runner_;
  std::vector<Work> works_;
  int64_t tokens_computed_ = 0;
  double sampling_seconds_ = 0;
};

}  // namespace benthic
