#version 460
// What the delta rule needs of each token, with a workgroup for each key head. A prepared row holds each key head's key
// and query at unit length, and then each value head's decay and beta.
#include "common.glsl"
#include "math.glsl"

layout(local_size_x = 32) in;

struct Arguments {
  Rows queries;
  Rows keys;
  Rows alpha;
  Rows beta;
  Rows prepared;
  Address alpha_bias;
  Address decay_rate;
  uint head_size;
};
#include "dispatch.glsl"
#include "sum.glsl"

void scale_to_length(Address from, float wanted, Address to) {
  precise float squares = 0;
  for (uint at = gl_LocalInvocationID.x; at < op.head_size; at += gl_WorkGroupSize.x) {
    squares = fma(FixedFloats(from).at[at], FixedFloats(from).at[at], squares);
  }
  precise float factor = wanted / sqrt(workgroup_sum(squares) + 1e-6);
  for (uint at = gl_LocalInvocationID.x; at < op.head_size; at += gl_WorkGroupSize.x) {
    precise float value = FixedFloats(from).at[at] * factor;
    Floats(to).at[at] = value;
  }
}

void main() {
  const uint key_heads = op.keys.width / op.head_size;
  const uint row = group_index() / key_heads;
  const uint key_head = group_index() % key_heads;
  const uint head_bytes = 4 * op.head_size;
  const Address key = row_of(op.prepared, row) + 2 * key_head * head_bytes;
  precise float query_length = 1 / sqrt(float(op.head_size));
  scale_to_length(row_of(op.keys, row) + key_head * head_bytes, 1, key);
  scale_to_length(row_of(op.queries, row) + key_head * head_bytes, query_length, key + head_bytes);

  const uint first = key_head + gl_LocalInvocationID.x * key_heads;
  for (uint head = first; head < op.alpha.width; head += gl_WorkGroupSize.x * key_heads) {
    precise float alpha = value_at(op.alpha, row, head) + FixedFloats(op.alpha_bias).at[head];
    precise float exponent = FixedFloats(op.decay_rate).at[head] * softplus(alpha);
    set_value(op.prepared, row, 2 * (op.keys.width + head), exponential(exponent));
    set_value(op.prepared, row, 2 * (op.keys.width + head) + 1, sigmoid(value_at(op.beta, row, head)));
  }
}
