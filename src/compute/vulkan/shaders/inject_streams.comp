#version 460
// Backend::inject_streams, with a thread for each value of the streams.
#include "common.glsl"
#include "math.glsl"

layout(local_size_x = 128) in;

struct Arguments {
  Rows update;
  Rows gate;
  Rows streams;
  uint count;
};
#include "dispatch.glsl"

void main() {
  const uint row = thread_index() / op.streams.width;
  const uint column = thread_index() % op.streams.width;
  if (row >= op.count) return;
  precise float gate = value_at(op.gate, row, column / op.update.width) / float(op.gate.width);
  const float update = value_at(op.update, row, column % op.update.width);
  precise float value = fma(update, times_sigmoid(2, gate), value_at(op.streams, row, column));
  set_value(op.streams, row, column, value);
}
