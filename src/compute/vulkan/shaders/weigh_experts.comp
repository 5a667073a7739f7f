#version 460
// The weighted sum of each token's experts, in order of rank.
#include "common.glsl"

layout(local_size_x = 128) in;

struct Arguments {
  Rows entries;
  Rows result;
  Address weights;
  uint count;
  uint used;
};
#include "dispatch.glsl"

void main() {
  const uint row = thread_index() / op.result.width;
  const uint column = thread_index() % op.result.width;
  if (row >= op.count) return;
  precise float sum = 0;
  for (uint entry = row * op.used; entry < (row + 1) * op.used; ++entry) {
    sum = fma(value_at(op.entries, entry, column), FixedFloats(op.weights).at[entry], sum);
  }
  set_value(op.result, row, column, sum);
}
