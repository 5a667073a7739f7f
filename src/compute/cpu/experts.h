#pragma once

#include <vector>

#include "compute/cpu/matmul.h"

namespace benthic::cpu {

// Runs a routed mixture. Tokens are grouped by expert, so each chosen expert is read once and no other is read at all.
class ExpertMixer {
 public:
  ExpertMixer(Context& context, Multiplier& multiplier)
      : context_(context), multiplier_(multiplier), workspaces_(context.pool.size()) {}

  void mix(const Mixture& op);

 private:
  // Consecutive entries of the lists that are sorted by expert.
  struct Batch {
    int expert;
    int first;
    int count;
  };

  // What lies between the gate and up products and the down product, for some entries.
  struct Workspace {
    void reset(const KernelTable& kernels, const Mixture& op, int count);
    void activate(const KernelTable& kernels, int entry);

    int width = 0;
    Scratch scratch;
    std::vector<float*> hidden;  // the gate's values, then the up projection's
    MatmulInputs activated;
    std::vector<MatmulTask> tasks;
  };

  void route(const Mixture& op);
  void sort_by_expert(const Mixture& op);
  void add_widening_tasks(const Mixture& op, const Batch& batch, int place, Workspace& workspace) const;
  MatmulTask down_task(const Mixture& op, const Batch& batch, int place, const Workspace& workspace) const;
  void run_batch_by_batch(const Mixture& op);
  void run_stage_by_stage(const Mixture& op);

  Context& context_;
  Multiplier& multiplier_;
  std::vector<Workspace> workspaces_;  // one for each thread

  // By token, then rank.
  Scratch probabilities_;
  std::vector<int> chosen_;
  std::vector<float> weights_;
  Scratch results_scratch_;
  float* results_ = nullptr;

  MatmulInputs gate_inputs_;
  MatmulInputs up_inputs_;
  std::vector<int> next_entry_;
  std::vector<Batch> batches_;
  // By expert, then token.
  std::vector<const void*> gate_rows_;
  std::vector<const void*> up_rows_;
  std::vector<float*> result_rows_;
};

}  // namespace benthic::cpu
