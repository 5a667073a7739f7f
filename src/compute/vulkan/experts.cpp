#include "compute/vulkan/experts.h"

#include "compute/vulkan/matmul.h"
#include "compute/vulkan/row_ops.h"

namespace benthic::vulkan {
namespace {

constexpr size_t kBatchBytes = 16;

// Gives each choice a weight and a batch of its own.
Entries route(Context& context, const Mixture& op, Address weights) {
  const int count = op.in.count * op.used;
  const struct {
    DeviceRows logits;
    Address batches, weights;
    int32_t used, renormalises;
  } arguments{context.rows_of(op.router_logits), context.for_op(kBatchBytes * count), weights, op.used, op.renormalize};
  context.commands.dispatch({"route"}, op.in.count, arguments);
  return {count, op.used, 1, count, arguments.batches};
}

// The host does not know how the entries fall, so it allows for the most batches that they can make.
Entries sort_by_expert(Context& context, const Entries& choices, int experts) {
  const int batch_size = choices.count < 12 * experts ? 16 : choices.count < 48 * experts ? 32 : 64;
  const int batch_count = experts + choices.count / batch_size;
  const struct {
    Address choices, order, batches;
    int32_t entries, batch_size;
  } arguments{choices.batches, context.for_op(sizeof(int32_t) * choices.count),
              context.for_op(kBatchBytes * batch_count), choices.count, batch_size};
  context.commands.dispatch({"sort_entries"}, experts, arguments);
  return {choices.count, choices.per_input, batch_size, batch_count, arguments.batches, arguments.order};
}

// Returns each entry's activated hidden values.
DeviceRows widen(Context& context, const Mixture& op, const Entries& entries) {
  const int width = op.down->columns;
  const DeviceRows both = context.rows_for_op(entries.count, 2 * width);
  const DeviceRows gates = both.columns(0, width);
  const DeviceRows values = both.columns(width, width);
  Inputs inputs(context, context.rows_of(op.in), op.in.count);
  inputs.prepare_for(on_device(op.gate));
  if (op.up != nullptr) inputs.prepare_for(on_device(op.up));
  {
    const Commands::Together together(context.commands);
    multiply(context, on_device(op.gate), inputs, entries, gates);
    if (op.up != nullptr) multiply(context, on_device(op.up), inputs, entries, values);
  }
  activate(context, Activation::silu, gates, values, gates, entries.count);
  return gates;
}

}  // namespace

void mix_experts(Context& context, const Mixture& op) {
  const int experts = op.router_logits.width;
  const Address weights = context.for_op(sizeof(float) * op.in.count * op.used);
  Entries entries = route(context, op, weights);
  // With fewer entries than this, a tile would be nearly empty.
  if (entries.count >= 4 * experts) entries = sort_by_expert(context, entries, experts);

  Inputs hidden(context, widen(context, op, entries), entries.count);
  hidden.prepare_for(on_device(op.down));
  const DeviceRows results = context.rows_for_op(entries.count, op.out.width);
  entries.per_input = 1;
  multiply(context, on_device(op.down), hidden, entries, results);

  const struct {
    DeviceRows entries, result;
    Address weights;
    int32_t count, used;
  } arguments{results, context.rows_of(op.out), weights, op.in.count, op.used};
  context.commands.dispatch({"weigh_experts"}, groups_for(op.in.count, op.out.width, 128), arguments);
}

}  // namespace benthic::vulkan
