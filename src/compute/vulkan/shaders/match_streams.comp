#version 460
// Backend::match_streams, with a workgroup for each stream of a row.
#include "common.glsl"
#include "math.glsl"

layout(local_size_x = 128) in;

struct Arguments {
  Rows keys;
  Rows queries;
  Rows values;
  Rows result;
};
#include "dispatch.glsl"
#include "sum.glsl"

void main() {
  const uint width = op.values.width;
  const uint streams = op.result.width / width;
  const uint row = group_index() / streams;
  const uint first = group_index() % streams * width;

  precise float products = 0;
  for (uint at = gl_LocalInvocationID.x; at < width; at += gl_WorkGroupSize.x) {
    products = fma(value_at(op.keys, row, first + at), value_at(op.queries, row, first + at), products);
  }
  precise float score = workgroup_sum(products) / sqrt(float(width));
  precise float root = sign(score) * sqrt(max(abs(score), 1e-6));
  for (uint at = gl_LocalInvocationID.x; at < width; at += gl_WorkGroupSize.x) {
    set_value(op.result, row, first + at, times_sigmoid(value_at(op.values, row, at), root));
  }
}
