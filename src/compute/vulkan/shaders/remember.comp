#version 460
// Writes the last rows of a run into its history.
#include "common.glsl"
#include "history.glsl"

layout(local_size_x = 128) in;

struct Arguments {
  History history;
  uint count;
};
#include "dispatch.glsl"

void main() {
  const uint row = op.count - min(op.count, op.history.size) + thread_index() / op.history.rows.width;
  const uint column = thread_index() % op.history.rows.width;
  if (row >= op.count) return;
  Floats(ring_row(op.history, op.history.start + row)).at[column] = value_at(op.history.rows, row, column);
}
