#version 460
// Backend::convolve for one run, with a thread for each value of the result.
#include "common.glsl"
#include "history.glsl"
#include "math.glsl"

layout(local_size_x = 128) in;

struct Arguments {
  History history;
  Rows kernel;
  Rows result;
  uint count;
  uint taps;
  uint dilation;
};
#include "dispatch.glsl"

void main() {
  const uint row = thread_index() / op.result.width;
  const uint column = thread_index() % op.result.width;
  if (row >= op.count) return;
  precise float sum = 0;
  for (uint tap = 0; tap < op.taps; ++tap) {
    const Address earlier = row_before(op.history, row, (op.taps - 1 - tap) * op.dilation);
    sum = fma(FixedFloats(earlier).at[column], value_at(op.kernel, tap, column), sum);
  }
  set_value(op.result, row, column, silu(sum));
}
