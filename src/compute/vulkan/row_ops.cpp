#include "compute/vulkan/row_ops.h"

namespace benthic::vulkan {
namespace {

constexpr int kThreads = 128;

// The operations of shaders/map.comp that follow the activations.
constexpr int kCopy = 4;
constexpr int kAdd = 5;
constexpr int kScale = 6;
static_assert(static_cast<int>(Activation::sigmoid) == kCopy - 1);

// What the shaders with a thread for each value of `result` take.
struct ValueArguments {
  DeviceRows left, right, result;
  int32_t count;
  float factor = 1;
};

void for_each_value(Context& context, const Kernel& kernel, const ValueArguments& arguments) {
  context.commands.dispatch(kernel, groups_for(arguments.count, arguments.result.width, kThreads), arguments);
}

void for_each_value(Context& context, const Kernel& kernel, const Rows& left, const Rows& right, const Rows& out) {
  for_each_value(context, kernel, {context.rows_of(left), context.rows_of(right), context.rows_of(out), out.count});
}

}  // namespace

void copy(Context& context, DeviceRows in, DeviceRows out, int count) {
  for_each_value(context, {"map", {kCopy}}, {in, {}, out, count});
}

void activate(Context& context, Activation activation, DeviceRows gate, DeviceRows values, DeviceRows out, int count) {
  for_each_value(context, {"map", {static_cast<int32_t>(activation)}}, {gate, values, out, count});
}

void add(Context& context, const Rows& left, const Rows& right, const Rows& out) {
  for_each_value(context, {"map", {kAdd}}, left, right, out);
}

void scale(Context& context, const Rows& in, float factor, const Rows& out) {
  for_each_value(context, {"map", {kScale}}, {context.rows_of(in), {}, context.rows_of(out), out.count, factor});
}

void normalise(Context& context, const Rows& in, const Rows& weight, const Rows& bias, int group, float epsilon,
               const Rows& out) {
  const struct {
    DeviceRows values, weight, bias, result;
    int32_t group;
    float epsilon;
  } arguments{
      context.rows_of(in), context.rows_of(weight), context.rows_of(bias), context.rows_of(out), group, epsilon};
  // The threads shape the sum, so they depend on the group's size alone.
  const int threads = group <= 256 ? 32 : group <= 1024 ? 128 : 256;
  context.commands.dispatch({"norm", {threads, bias.buffer != nullptr}}, groups_for(in.count, in.width, group),
                            arguments);
}

void rope(Context& context, const Rows& rows, int head_size, const Rows& angles, RopePairs pairs) {
  const struct {
    DeviceRows values, angles;
    int32_t count, head_size, adjacent;
  } arguments{context.rows_of(rows), context.rows_of(angles), rows.count, head_size, pairs == RopePairs::adjacent};
  const int turns = rows.width / head_size * (angles.width / 2);
  context.commands.dispatch({"rope"}, groups_for(rows.count, turns, kThreads), arguments);
}

void mix_streams(Context& context, const Rows& streams, const Rows& gate, const Rows& out) {
  for_each_value(context, {"mix_streams"}, streams, gate, out);
}

void inject_streams(Context& context, const Rows& update, const Rows& gate, const Rows& streams) {
  for_each_value(context, {"inject_streams"}, update, gate, streams);
}

void match_streams(Context& context, const Rows& keys, const Rows& queries, const Rows& values, const Rows& out) {
  const std::array arguments{context.rows_of(keys), context.rows_of(queries), context.rows_of(values),
                             context.rows_of(out)};
  context.commands.dispatch({"match_streams"}, groups_for(out.count, out.width, values.width), arguments);
}

}  // namespace benthic::vulkan
