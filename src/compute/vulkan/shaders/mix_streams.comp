#version 460
// Backend::mix_streams, with a thread for each value of the result.
#include "common.glsl"
#include "math.glsl"

layout(local_size_x = 128) in;

struct Arguments {
  Rows streams;
  Rows gate;
  Rows result;
  uint count;
};
#include "dispatch.glsl"

void main() {
  const uint row = thread_index() / op.result.width;
  const uint column = thread_index() % op.result.width;
  if (row >= op.count) return;
  precise float sum = 0;
  for (uint at = column; at < op.streams.width; at += op.result.width) {
    sum += times_sigmoid(value_at(op.streams, row, at), value_at(op.gate, row, at));
  }
  sum /= float(op.streams.width / op.result.width);
  set_value(op.result, row, column, sum);
}
