#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "models/model.h"
#include "models/scratch.h"

namespace benthic {

// What a forward pass works with: the back end, the runs, scratch rows and the state. A model keeps one for all its
// steps.
class Step {
 public:
  // Gives back the rows that were taken during its life.
  class Scope {
   public:
    explicit Scope(Step& step) : scratch_(step.scratch_), top_(scratch_.top()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { scratch_.release_to(top_); }

   private:
    Scratch& scratch_;
    size_t top_;
  };

  Step(Backend& backend, const StateLayout& layout) : backend_(backend), layout_(layout), scratch_(backend) {}

  // The arguments must live until the forward pass returns.
  void begin(std::span<const StepRun> runs, const StatePools& pools);

  Backend& backend() const { return backend_; }
  std::span<const StepRun> runs() const { return runs_; }
  // The rows being computed: one for each token, and fewer after skip_to_outputs().
  int tokens() const { return tokens_; }

  // Dense scratch rows, one for each token.
  Rows rows(int width) { return scratch_.take(tokens_, width); }
  // Host memory for tokens() rows. Fill it, then upload() it.
  std::span<float> staging(int width) { return scratch_.staging(static_cast<size_t>(tokens_) * width); }
  // New scratch rows that hold `values`.
  Rows upload(std::span<const float> values, int width);

  // A store from the loader, in this step's pools.
  KvStore bind(KvStore store) const;
  StateStore bind(StateStore store) const;

  // For the last layer, once its state is stored: nothing that is left matters to a token without an output. Drops such
  // tokens from each of `live` (absent rows are ignored) and from the ops that follow. Returns false if none remains.
  bool skip_to_outputs(std::initializer_list<Rows*> live);
  // The rows that the runs asked for, moved to the front of `rows`.
  Rows outputs(Rows rows);

 private:
  Backend& backend_;
  const StateLayout& layout_;
  Scratch scratch_;
  std::span<const StepRun> runs_;
  const StatePools* pools_ = nullptr;
  std::vector<Run> backend_runs_;
  int tokens_ = 0;
  int outputs_ = 0;
};

}  // namespace benthic
