#include "compute/cpu/recurrence.h"

#include <array>
#include <cmath>

#include "base/error.h"

namespace benthic::cpu {
namespace {

float* state_of(const StateStore& store, int slot) {
  return reinterpret_cast<float*>(bytes_of(*store.pool) + slot * store.slot_bytes + store.offset);
}

// Writes the first `count` rows of a run, of which only the last few stay.
void push_rows(const History& history, const Step::Sequence& run, int count, const float* rows, size_t stride) {
  for (int token = std::max(0, count - history.length); token < count; ++token) {
    std::copy_n(rows + token * stride, history.width, history.row(run.slot, run.start + token));
  }
}

// Returns where they start.
size_t append_rows(std::vector<float>& journal, const Rows& rows, const Step::Sequence& run) {
  const size_t start = journal.size();
  for (int row = run.first_row; row < run.first_row + run.count; ++row) {
    journal.insert(journal.end(), row_of(rows, row), row_of(rows, row) + rows.width);
  }
  return start;
}

}  // namespace

float* History::row(int slot, int index) const {
  return state_of(store, slot) + static_cast<size_t>((index + length) % length) * width;
}

const float* row_before(const Step& step, const Rows& in, const History& history, int row, int back) {
  const Step::Sequence& run = step.run_of(row);
  // A token before the first falls on a row of the ring that has not been written yet.
  return row - back >= run.first_row ? row_of(in, row - back) : history.row(run.slot, step.index_of(row) - back);
}

void Recurrence::begin_step() {
  journal_.clear();
  noted_rows_.clear();
  noted_deltas_.clear();
}

void Recurrence::commit(std::span<const int> kept) {
  if (noted_rows_.empty() && noted_deltas_.empty()) return;
  const std::span<const Step::Sequence> runs = context_.step.runs();
  BENTHIC_CHECK(kept.size() == runs.size());
  for (size_t run = 0; run < runs.size(); ++run) {
    BENTHIC_CHECK(!runs[run].tentative || (kept[run] >= 0 && kept[run] <= runs[run].count));
  }

  for (const NotedRows& noted : noted_rows_) {
    push_rows(noted.history, runs[noted.run], kept[noted.run], &journal_[noted.rows], noted.history.width);
  }
  for (const DeltaInputs& noted : noted_deltas_) {
    if (kept[noted.run] == 0) continue;
    context_.pool.run(noted.heads, [&](int head, int /*thread*/) {
      DeltaTask task = make_task(noted, journal_.data(), head);
      task.tokens = kept[noted.run];
      task.values = &journal_[noted.values + static_cast<size_t>(head) * noted.head_size];
      task.value_stride = static_cast<size_t>(noted.heads) * noted.head_size;
      context_.kernels.recurrent.delta_rule(task);
    });
  }
  begin_step();
}

void Recurrence::remember(const Rows& in, const History& history) {
  const std::span<const Step::Sequence> runs = context_.step.runs();
  for (int index = 0; index < std::ssize(runs); ++index) {
    const Step::Sequence& run = runs[index];
    if (run.tentative) {
      noted_rows_.push_back({index, history, append_rows(journal_, in, run)});
    } else {
      push_rows(history, run, run.count, row_of(in, run.first_row), in.stride);
    }
  }
}

void Recurrence::convolve(const Convolution& op) {
  constexpr int kSliceChannels = 1024;
  const int taps = op.kernel.count;
  BENTHIC_CHECK(taps <= kMostTaps);
  const History history{op.history, (taps - 1) * op.dilation, op.in.width};
  const int slices = divide_up(op.in.width, kSliceChannels);
  context_.for_rows(op.in.count * slices, taps * std::min(op.in.width, kSliceChannels), [&](int entry) {
    const int row = entry / slices;
    const int first = entry % slices * kSliceChannels;
    std::array<const float*, kMostTaps> rows{};
    for (int tap = 0; tap < taps; ++tap) {
      rows[tap] = row_before(context_.step, op.in, history, row, (taps - 1 - tap) * op.dilation) + first;
    }
    context_.kernels.recurrent.convolve(rows.data(), row_of(op.kernel, 0) + first, op.kernel.stride, taps,
                                        std::min(op.in.width - first, kSliceChannels), row_of(op.out, row) + first);
  });
  remember(op.in, history);
}

void Recurrence::prepare_token(const DeltaNet& op, const DeltaInputs& inputs, int token, float* floats) const {
  const KernelTable& kernels = context_.kernels;
  const Step::Sequence& run = context_.step.runs()[inputs.run];
  const int row = run.first_row + token;
  const int size = op.head_size;
  const float query_scale = 1 / std::sqrt(static_cast<float>(size));
  for (int head = 0; head < inputs.key_heads; ++head) {
    float* key = floats + inputs.keys + (static_cast<size_t>(head) * run.count + token) * 2 * size;
    kernels.recurrent.unit_length(row_of(op.keys, row) + head * size, size, 1, key);
    kernels.recurrent.unit_length(row_of(op.queries, row) + head * size, size, query_scale, key + size);
  }
  float* decays = floats + inputs.rates + static_cast<size_t>(token) * 2 * inputs.heads;
  kernels.recurrent.decays(row_of(op.alpha, row), row_of(op.alpha_bias, 0), row_of(op.decay_rate, 0), inputs.heads,
                           decays);
  kernels.activate(Activation::sigmoid, row_of(op.beta, row), nullptr, inputs.heads, decays + inputs.heads);
}

// Without its values and its output.
DeltaTask Recurrence::make_task(const DeltaInputs& inputs, const float* floats, int head) const {
  const Step::Sequence& run = context_.step.runs()[inputs.run];
  const size_t size = inputs.head_size;
  return {.head_size = inputs.head_size,
          .tokens = run.count,
          .keys = floats + inputs.keys + 2 * size * run.count * (head % inputs.key_heads),
          .decays = floats + inputs.rates + head,
          .betas = floats + inputs.rates + inputs.heads + head,
          .rate_stride = size_t{2} * inputs.heads,
          .state = state_of(inputs.state, run.slot) + head * size * size,
          .end_channel = inputs.head_size};
}

void Recurrence::note(const DeltaNet& op, DeltaInputs inputs, const float* floats) {
  const Step::Sequence& run = context_.step.runs()[inputs.run];
  const size_t start = journal_.size();
  journal_.insert(journal_.end(), floats + inputs.keys, floats + inputs.rates + size_t{2} * inputs.heads * run.count);
  inputs.rates = start + (inputs.rates - inputs.keys);
  inputs.keys = start;
  inputs.values = append_rows(journal_, op.values, run);
  noted_deltas_.push_back(inputs);
}

void Recurrence::delta_net(const DeltaNet& op) {
  const int size = op.head_size;
  BENTHIC_CHECK(size % kDeltaHeadUnit == 0);
  const int key_heads = op.keys.width / size;
  const int heads = op.values.width / size;
  const std::span<const Step::Sequence> runs = context_.step.runs();

  size_t taken = 0;
  prepared_runs_.clear();
  for (int index = 0; index < std::ssize(runs); ++index) {
    const size_t rates = taken + size_t{2} * op.keys.width * runs[index].count;
    prepared_runs_.push_back({index, op.state, key_heads, heads, size, taken, rates});
    taken = rates + size_t{2} * heads * runs[index].count;
  }
  float* floats = prepared_.take<float>(taken);
  context_.for_rows(op.keys.count, 2 * op.keys.width, [&](int row) {
    const Step::Sequence& run = context_.step.run_of(row);
    prepare_token(op, prepared_runs_[&run - runs.data()], row - run.first_row, floats);
  });

  // With too few heads to go round, each strip of a head is a task.
  const int all_heads = static_cast<int>(runs.size()) * heads;
  const int parts = all_heads < 2 * context_.pool.size() ? size / kDeltaHeadUnit : 1;
  context_.pool.run(all_heads * parts, [&](int index, int thread) {
    const int entry = index / parts;
    const Step::Sequence& run = runs[entry / heads];
    // Heads that share their keys come one after another.
    const int sharing = heads / key_heads;
    const int head = entry % sharing * key_heads + entry % heads / sharing;
    DeltaTask task = make_task(prepared_runs_[entry / heads], floats, head);
    task.first_channel = index % parts * (size / parts);
    task.end_channel = task.first_channel + size / parts;
    task.values = row_of(op.values, run.first_row) + head * size;
    task.value_stride = op.values.stride;
    task.out = row_of(op.out, run.first_row) + head * size;
    task.out_stride = op.out.stride;
    if (run.tentative) task.spare_strip = context_.thread_scratch[thread].take<float>(size_t{kDeltaHeadUnit} * size);
    context_.kernels.recurrent.delta_rule(task);
  });
  for (const DeltaInputs& inputs : prepared_runs_) {
    if (runs[inputs.run].tentative) note(op, inputs, floats);
  }
}

}  // namespace benthic::cpu
