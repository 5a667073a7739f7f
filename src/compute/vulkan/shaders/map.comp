#version 460
// The ops that work value by value.
#include "common.glsl"
#include "math.glsl"

// The activations come first, in the order of `Activation`.
const uint kSilu = 0, kGelu = 1, kGeluTanh = 2, kSigmoid = 3, kCopy = 4, kAdd = 5, kScale = 6;
layout(constant_id = 0) const uint kOperation = kCopy;
layout(local_size_x = 128) in;

struct Arguments {
  Rows left;   // an activation's gate, which may be one value wide
  Rows right;  // an activation's values, which may be absent
  Rows result;
  uint count;
  float factor;
};
#include "dispatch.glsl"

float activated(float gate) {
  if (kOperation == kSilu) return silu(gate);
  if (kOperation == kGelu) return gelu(gate);
  return kOperation == kGeluTanh ? gelu_tanh(gate) : sigmoid(gate);
}

void main() {
  const uint row = thread_index() / op.result.width;
  const uint column = thread_index() % op.result.width;
  if (row >= op.count) return;
  precise float value = value_at(op.left, row, op.left.width == 1 ? 0 : column);
  if (kOperation == kAdd) value += value_at(op.right, row, column);
  if (kOperation == kScale) value *= op.factor;
  if (kOperation < kCopy) {
    value = activated(value);
    if (op.right.first != 0) value *= value_at(op.right, row, column);
  }
  set_value(op.result, row, column, value);
}
