#include "compute/vulkan/recurrence.h"

#include <algorithm>

#include "base/error.h"
#include "compute/vulkan/row_ops.h"

namespace benthic::vulkan {
namespace {

// The tokens of one dispatch of the delta rule, so that no shader runs for long.
constexpr int kRoundTokens = 256;

Address state_of(Context& context, const StateStore& store, int slot, size_t values) {
  if (values == 0) return 0;
  return context.place_of(*store.pool, slot * store.slot_bytes + store.offset, sizeof(float) * values).address;
}

}  // namespace

void Recurrence::begin_step() {
  noted_rows_.clear();
  noted_deltas_.clear();
}

void Recurrence::commit(std::span<const int> kept) {
  if (noted_rows_.empty() && noted_deltas_.empty()) return;
  const std::span<const CurrentRun> runs = context_.runs();
  BENTHIC_CHECK(kept.size() == runs.size());
  for (size_t run = 0; run < runs.size(); ++run) {
    BENTHIC_CHECK(!runs[run].tentative || (kept[run] >= 0 && kept[run] <= runs[run].count));
  }

  for (int first = 0; first < std::ranges::max(kept); first += kRoundTokens) {
    const Commands::Together together(context_.commands);
    for (const DeltaRun& delta : noted_deltas_) advance(delta, first, kept[delta.run], delta.state, {});
  }
  const Commands::Together together(context_.commands);
  for (const NotedRows& noted : noted_rows_) push(noted.history, kept[noted.run]);
  begin_step();
}

// A copy that outlives the model's scratch rows.
DeviceRows Recurrence::keep(DeviceRows rows, int count) {
  const DeviceRows kept = context_.rows_for_step(count, rows.width);
  copy(context_, rows, kept, count);
  return kept;
}

History Recurrence::history_of(const CurrentRun& run, const Rows& in, const StateStore& store, int size) {
  const Address ring = state_of(context_, store, run.slot, static_cast<size_t>(size) * in.width);
  return {context_.rows_of(in).from(run.first_row), ring, size, run.start};
}

void Recurrence::push(const History& history, int count) {
  const struct {
    History history;
    int32_t count;
  } arguments{history, count};
  context_.commands.dispatch({"remember"}, groups_for(std::min(count, history.size), history.rows.width, 128),
                             arguments);
}

void Recurrence::remember(const Rows& in, const StateStore& store, int size) {
  const Commands::Together together(context_.commands);
  for (size_t index = 0; index < context_.runs().size(); ++index) {
    const CurrentRun& run = context_.runs()[index];
    History history = history_of(run, in, store, size);
    if (run.tentative) {
      history.rows = keep(history.rows, run.count);
      noted_rows_.push_back({index, history});
    } else {
      push(history, run.count);
    }
  }
}

void Recurrence::convolve(const Convolution& op) {
  const int size = (op.kernel.count - 1) * op.dilation;
  {
    const Commands::Together together(context_.commands);
    for (const CurrentRun& run : context_.runs()) {
      const struct {
        History history;
        DeviceRows kernel, result;
        int32_t count, taps, dilation;
      } arguments{history_of(run, op.in, op.history, size),
                  context_.rows_of(op.kernel),
                  context_.rows_of(op.out).from(run.first_row),
                  run.count,
                  op.kernel.count,
                  op.dilation};
      context_.commands.dispatch({"convolve"}, groups_for(run.count, op.in.width, 128), arguments);
    }
  }
  remember(op.in, op.history, size);
}

DeviceRows Recurrence::prepare(const DeltaNet& op) {
  const int width = round_up(2 * (op.keys.width + op.alpha.width), 4);
  const struct {
    DeviceRows queries, keys, alpha, beta, prepared;
    Address alpha_bias, decay_rate;
    int32_t head_size;
  } arguments{context_.rows_of(op.queries),
              context_.rows_of(op.keys),
              context_.rows_of(op.alpha),
              context_.rows_of(op.beta),
              context_.rows_for_op(op.keys.count, width),
              context_.rows_of(op.alpha_bias).first,
              context_.rows_of(op.decay_rate).first,
              op.head_size};
  context_.commands.dispatch({"prepare_delta"}, groups_for(op.keys.count, op.keys.width, op.head_size), arguments);
  return arguments.prepared;
}

// One round, from token `first` of a run that stops at `end`. The new state goes to `to`, where later rounds find it.
void Recurrence::advance(const DeltaRun& delta, int first, int end, Address to, DeviceRows out) {
  if (first >= end) return;
  const struct {
    DeviceRows prepared, values, result;
    Address from, to;
    int32_t count, key_heads;
  } arguments{
      delta.prepared.from(first),          delta.values.from(first), out.from(first), first == 0 ? delta.state : to, to,
      std::min(end - first, kRoundTokens), delta.key_heads};
  context_.commands.dispatch({"delta_rule", {delta.head_size}}, delta.values.width / kDeltaHeadUnit, arguments);
}

void Recurrence::delta_net(const DeltaNet& op) {
  BENTHIC_CHECK(op.head_size % kDeltaHeadUnit == 0);
  const std::span<const CurrentRun> runs = context_.runs();
  const size_t state_values = static_cast<size_t>(op.values.width) * op.head_size;
  const DeviceRows prepared = prepare(op);
  std::vector<DeltaRun> deltas;
  std::vector<Address> new_states;
  for (const CurrentRun& run : runs) {
    deltas.push_back({deltas.size(), op.head_size, op.keys.width / op.head_size, prepared.from(run.first_row),
                      context_.rows_of(op.values).from(run.first_row),
                      state_of(context_, op.state, run.slot, state_values)});
    new_states.push_back(run.tentative ? context_.for_op(sizeof(float) * state_values) : deltas.back().state);
  }

  const int longest = std::ranges::max_element(runs, {}, &CurrentRun::count)->count;
  for (int first = 0; first < longest; first += kRoundTokens) {
    const Commands::Together together(context_.commands);
    for (DeltaRun delta : deltas) {
      const CurrentRun& run = runs[delta.run];
      advance(delta, first, run.count, new_states[delta.run], context_.rows_of(op.out).from(run.first_row));
      if (first > 0 || !run.tentative) continue;
      delta.prepared = keep(delta.prepared, run.count);
      delta.values = keep(delta.values, run.count);
      noted_deltas_.push_back(delta);
    }
  }
}

}  // namespace benthic::vulkan
