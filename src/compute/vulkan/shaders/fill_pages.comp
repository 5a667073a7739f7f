#version 460
// Fills one layer's part of some pages with random 16-bit floats of either sign. As 8-bit codes they are as good.
#include "common.glsl"

layout(local_size_x = 128) in;

struct Arguments {
  Address table;
  uint offset;
  uint quads;  // in the layer's part
  uint exponent;
  uint seed;
};
#include "dispatch.glsl"

void main() {
  const uint groups = divide_up(op.quads, gl_WorkGroupSize.x);
  const uint page = group_index() / groups;
  const uint quad = group_index() % groups * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (quad >= op.quads) return;
  uvec4 words = 4 * thread_index() + uvec4(0, 1, 2, 3) + op.seed;
  [[unroll]] for (uint turn = 0; turn < 3; ++turn) words = (words ^ words >> 15) * 0x9e3779b1u;
  words ^= words >> 15;
  WordQuads(Addresses(op.table).at[page] + op.offset).at[quad] = (words & 0x87ff87ffu) | op.exponent * 0x00010001u;
}
