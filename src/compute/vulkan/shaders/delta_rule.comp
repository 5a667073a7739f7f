#version 460
// The gated delta rule over some tokens of one run. A thread keeps one value channel's column of one head's state in
// registers, so nothing passes between threads. The state is [head][key channel / 4][value channel][key channel % 4].
#include "common.glsl"

layout(constant_id = 0) const uint kHeadSize = 128;
layout(local_size_x = 32) in;

struct Arguments {
  Rows prepared;
  Rows values;
  Rows result;  // absent when the recurrence is only replayed
  Address from;
  Address to;
  uint count;
  uint key_heads;
};
#include "dispatch.glsl"

const uint kQuads = kHeadSize / 4;

float sum_of(vec4 values) {
  precise float sum = (values.x + values.y) + (values.z + values.w);
  return sum;
}

void main() {
  const uint head = group_index() / (kHeadSize / 32);
  const uint column = thread_index();
  const uint offset = 16 * (head * kQuads * kHeadSize + column % kHeadSize);
  precise vec4 state[kQuads];
  [[unroll]] for (uint quad = 0; quad < kQuads; ++quad) {
    state[quad] = FloatQuads(op.from + offset).at[quad * kHeadSize];
  }

  for (uint token = 0; token < op.count; ++token) {
    const Address row = row_of(op.prepared, token);
    FixedFloatQuads key = FixedFloatQuads(row + head % op.key_heads * 8 * kHeadSize);
    const float decay = FixedFloats(row).at[2 * (op.key_heads * kHeadSize + head)];
    const float beta = FixedFloats(row).at[2 * (op.key_heads * kHeadSize + head) + 1];

    precise vec4 recalled = vec4(0);
    [[unroll]] for (uint quad = 0; quad < kQuads; ++quad) recalled = fma(state[quad], key.at[quad], recalled);
    precise float correction = fma(-decay, sum_of(recalled), value_at(op.values, token, column)) * beta;
    precise vec4 answer = vec4(0);
    [[unroll]] for (uint quad = 0; quad < kQuads; ++quad) {
      state[quad] = fma(key.at[quad], vec4(correction), state[quad] * decay);
      answer = fma(state[quad], key.at[kQuads + quad], answer);
    }
    if (op.result.first != 0) set_value(op.result, token, column, sum_of(answer));
  }

  [[unroll]] for (uint quad = 0; quad < kQuads; ++quad) {
    FloatQuads(op.to + offset).at[quad * kHeadSize] = state[quad];
  }
}
