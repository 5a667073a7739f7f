#include "compute/cpu/experts.h"

#include <algorithm>

namespace benthic::cpu {
namespace {

// Keeps a popular expert from being one long task.
constexpr int kBatchTokens = 192;

// Writes the indices of the largest values, the largest first and the lowest index first among equals.
void choose_best(std::span<const float> values, std::span<int> best) {
  size_t filled = 0;
  for (size_t index = 0; index < values.size(); ++index) {
    if (filled == best.size() && !(values[index] > values[best.back()])) continue;
    filled = std::min(filled + 1, best.size());
    size_t place = filled - 1;
    for (; place > 0 && values[index] > values[best[place - 1]]; --place) best[place] = best[place - 1];
    best[place] = static_cast<int>(index);
  }
}

}  // namespace

void ExpertMixer::Workspace::reset(const KernelTable& kernels, const Mixture& op, int count) {
  width = op.down->columns;
  float* values = scratch.take<float>(size_t{2} * count * width);
  hidden.resize(count);
  for (int entry = 0; entry < count; ++entry) hidden[entry] = values + size_t{2} * entry * width;
  activated.reset(kernels, host(op.down).type, count, width);
  tasks.clear();
}

void ExpertMixer::Workspace::activate(const KernelTable& kernels, int entry) {
  kernels.activate(Activation::silu, hidden[entry], hidden[entry] + width, width, hidden[entry]);
  activated.set(kernels, entry, hidden[entry]);
}

void ExpertMixer::route(const Mixture& op) {
  const size_t experts = op.router_logits.width;
  const size_t used = op.used;
  float* all_probabilities = probabilities_.take<float>(op.in.count * experts);
  chosen_.resize(op.in.count * used);
  weights_.resize(chosen_.size());
  context_.for_rows(op.in.count, 8 * op.router_logits.width, [&](int token) {
    const std::span probabilities(all_probabilities + token * experts, experts);
    const std::span chosen(&chosen_[token * used], used);
    context_.kernels.softmax(row_of(op.router_logits, token), op.router_logits.width, probabilities.data());
    choose_best(probabilities, chosen);
    float total = 0;
    for (const int expert : chosen) total += probabilities[expert];
    for (size_t rank = 0; rank < used; ++rank) {
      weights_[token * used + rank] = probabilities[chosen[rank]] / (op.renormalize ? total : 1);
    }
  });
}

void ExpertMixer::sort_by_expert(const Mixture& op) {
  const TensorType gate_type = host(op.gate).type;
  const TensorType up_type = op.up != nullptr ? host(op.up).type : gate_type;
  const bool same_inputs = type_info(up_type).block_values == type_info(gate_type).block_values;
  gate_inputs_.set_all(context_, gate_type, op.in);
  if (!same_inputs) up_inputs_.set_all(context_, up_type, op.in);

  next_entry_.assign(op.router_logits.width, 0);
  for (const int expert : chosen_) ++next_entry_[expert];
  batches_.clear();
  for (int expert = 0, first = 0; expert < op.router_logits.width; ++expert) {
    const int count = next_entry_[expert];
    next_entry_[expert] = first;
    for (int done = 0; done < count; done += kBatchTokens) {
      batches_.push_back({expert, first + done, std::min(kBatchTokens, count - done)});
    }
    first += count;
  }

  results_ = results_scratch_.take<float>(chosen_.size() * op.out.width);
  gate_rows_.resize(chosen_.size());
  up_rows_.resize(chosen_.size());
  result_rows_.resize(chosen_.size());
  for (size_t choice = 0; choice < chosen_.size(); ++choice) {
    const int entry = next_entry_[chosen_[choice]]++;
    gate_rows_[entry] = gate_inputs_.rows()[choice / op.used];
    up_rows_[entry] = (same_inputs ? gate_inputs_ : up_inputs_).rows()[choice / op.used];
    result_rows_[entry] = results_ + choice * op.out.width;
  }
}

// `place` is where the batch's entries start in the workspace.
void ExpertMixer::add_widening_tasks(const Mixture& op, const Batch& batch, int place, Workspace& workspace) const {
  float* const* hidden = &workspace.hidden[place];
  workspace.tasks.push_back(whole_task(host(op.gate), batch.expert, batch.count, &gate_rows_[batch.first], hidden));
  if (op.up == nullptr) return;
  workspace.tasks.push_back(whole_task(host(op.up), batch.expert, batch.count, &up_rows_[batch.first], hidden));
  workspace.tasks.back().first_output = workspace.width;
}

MatmulTask ExpertMixer::down_task(const Mixture& op, const Batch& batch, int place, const Workspace& workspace) const {
  return whole_task(host(op.down), batch.expert, batch.count, workspace.activated.rows() + place,
                    &result_rows_[batch.first]);
}

// Each thread takes a batch through the whole expert, so the hidden values stay in its cache.
void ExpertMixer::run_batch_by_batch(const Mixture& op) {
  std::ranges::sort(batches_, std::greater(), &Batch::count);
  context_.pool.run(static_cast<int>(batches_.size()), [&](int index, int thread) {
    const Batch& batch = batches_[index];
    Workspace& workspace = workspaces_[thread];
    workspace.reset(context_.kernels, op, batch.count);
    add_widening_tasks(op, batch, 0, workspace);
    for (const MatmulTask& task : workspace.tasks) run_task(context_, task, thread);
    for (int entry = 0; entry < batch.count; ++entry) workspace.activate(context_.kernels, entry);
    run_task(context_, down_task(op, batch, 0, workspace), thread);
  });
}

// With too few batches to go round, the threads share every product.
void ExpertMixer::run_stage_by_stage(const Mixture& op) {
  Workspace& workspace = workspaces_.front();
  const int entries = static_cast<int>(chosen_.size());
  workspace.reset(context_.kernels, op, entries);
  for (const Batch& batch : batches_) add_widening_tasks(op, batch, batch.first, workspace);
  multiplier_.run(workspace.tasks);
  context_.for_rows(entries, 4 * workspace.width, [&](int entry) { workspace.activate(context_.kernels, entry); });
  workspace.tasks.clear();
  for (const Batch& batch : batches_) workspace.tasks.push_back(down_task(op, batch, batch.first, workspace));
  multiplier_.run(workspace.tasks);
}

void ExpertMixer::mix(const Mixture& op) {
  route(op);
  sort_by_expert(op);
  if (std::ssize(batches_) >= 8 * context_.pool.size()) {
    run_batch_by_batch(op);
  } else {
    run_stage_by_stage(op);
  }
  const int width = op.out.width;
  context_.for_rows(op.in.count, op.used * width, [&](int token) {
    float* out = row_of(op.out, token);
    std::fill_n(out, width, 0.0F);
    for (int rank = 0; rank < op.used; ++rank) {
      const size_t choice = static_cast<size_t>(token) * op.used + rank;
      context_.kernels.add_scaled(results_ + choice * width, weights_[choice], width, out);
    }
  });
}

}  // namespace benthic::cpu
