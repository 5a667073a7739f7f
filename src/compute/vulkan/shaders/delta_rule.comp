#version 460
// The gated delta rule over some tokens of one run. A workgroup takes 32 value channels of one head, and a thread keeps
// a quarter of one channel's column of the state in registers. The state is [head][key channel / 4][value channel]
// [key channel % 4].
#include "common.glsl"

layout(constant_id = 0) const uint kHeadSize = 128;
layout(local_size_x = 128) in;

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

const uint kOwnQuads = kHeadSize / 16;

// Turns alternate between the two halves, so that one barrier serves each.
shared vec2 quarters[2][4][32];

// The sums of both vectors over a whole column.
vec2 sum_column(vec4 first, vec4 second, uint turn) {
  const uint lane = gl_LocalInvocationID.x % 32;
  precise vec2 own = vec2((first.x + first.y) + (first.z + first.w), (second.x + second.y) + (second.z + second.w));
  quarters[turn % 2][gl_LocalInvocationID.x / 32][lane] = own;
  barrier();
  precise vec2 sums = vec2(0);
  [[unroll]] for (uint quarter = 0; quarter < 4; ++quarter) sums += quarters[turn % 2][quarter][lane];
  return sums;
}

void main() {
  const uint head = group_index() / (kHeadSize / 32);
  const uint column = group_index() * 32 + gl_LocalInvocationID.x % 32;
  const uint first_quad = gl_LocalInvocationID.x / 32 * kOwnQuads;
  const bool writes = op.result.first != 0 && first_quad == 0;
  const uint offset = 16 * ((head * kHeadSize / 4 + first_quad) * kHeadSize + column % kHeadSize);
  precise vec4 state[kOwnQuads];
  [[unroll]] for (uint quad = 0; quad < kOwnQuads; ++quad) {
    state[quad] = FloatQuads(op.from + offset).at[quad * kHeadSize];
  }

  // A token's answer is summed along with what the state recalls for the next one's key.
  precise vec4 answer = vec4(0);
  for (uint token = 0; token < op.count; ++token) {
    const Address row = row_of(op.prepared, token);
    FixedFloatQuads key = FixedFloatQuads(row + (head % op.key_heads * 8 * kHeadSize + 16 * first_quad));
    const float decay = FixedFloats(row).at[2 * (op.key_heads * kHeadSize + head)];
    const float beta = FixedFloats(row).at[2 * (op.key_heads * kHeadSize + head) + 1];
    const float value = value_at(op.values, token, column);

    precise vec4 recalled = vec4(0);
    [[unroll]] for (uint quad = 0; quad < kOwnQuads; ++quad) recalled = fma(state[quad], key.at[quad], recalled);
    const vec2 sums = sum_column(recalled, answer, token);
    if (writes && token > 0) set_value(op.result, token - 1, column, sums.y);

    precise float correction = fma(-decay, sums.x, value) * beta;
    answer = vec4(0);
    [[unroll]] for (uint quad = 0; quad < kOwnQuads; ++quad) {
      state[quad] = fma(key.at[quad], vec4(correction), state[quad] * decay);
      answer = fma(state[quad], key.at[kHeadSize / 4 + quad], answer);
    }
  }
  const float last_answer = sum_column(vec4(0), answer, op.count).y;
  if (writes) set_value(op.result, op.count - 1, column, last_answer);

  [[unroll]] for (uint quad = 0; quad < kOwnQuads; ++quad) {
    FloatQuads(op.to + offset).at[quad * kHeadSize] = state[quad];
  }
}
