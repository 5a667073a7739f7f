#version 460
// A Hadamard transform of each `size` values, a power of two up to 128. Keys have a few large channels, which would
// leave the rest of their 8-bit block few levels. The transform spreads them out, and being a rotation it changes no
// product of a query with a key.
#include "common.glsl"

layout(local_size_x = 128) in;

struct Arguments {
  Rows values;
  Rows result;
  uint count;
  uint size;
};
#include "dispatch.glsl"

shared float exchanged[128];

void main() {
  const uint thread = gl_LocalInvocationID.x;
  const uint row = thread_index() / op.values.width;
  const uint column = thread_index() % op.values.width;
  precise float value = value_at(op.values, min(row, op.count - 1), column) / sqrt(float(op.size));
  for (uint distance = 1; distance < op.size; distance *= 2) {
    exchanged[thread] = value;
    barrier();
    value = exchanged[thread ^ distance] + ((thread & distance) == 0 ? value : -value);
    barrier();
  }
  if (row < op.count) set_value(op.result, row, column, value);
}
