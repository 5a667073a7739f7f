#version 460
// A workgroup gathers one expert's entries into batches. Their order is left to chance, since an entry's result does
// not depend on its neighbours.
//
// The batches of expert e start at e + (the entries of lower experts) / size. That leaves room for all of them, and
// needs no sum over the experts' batches. The places left over get empty ones.
#include "common.glsl"

layout(local_size_x = 256) in;

struct Arguments {
  Address choices;  // a batch for each entry
  Address order;
  Address batches;
  uint entries;
  uint batch_size;
};
#include "dispatch.glsl"

shared uint first;
shared uint count;

uint expert_of(uint entry) { return FixedWords(op.choices).at[4 * entry]; }

void main() {
  const uint expert = group_index();
  const uint thread = gl_LocalInvocationID.x;
  if (thread == 0) first = count = 0;
  barrier();

  uint lower = 0;
  for (uint entry = thread; entry < op.entries; entry += gl_WorkGroupSize.x) lower += uint(expert_of(entry) < expert);
  atomicAdd(first, lower);
  barrier();

  for (uint entry = thread; entry < op.entries; entry += gl_WorkGroupSize.x) {
    if (expert_of(entry) == expert) Words(op.order).at[first + atomicAdd(count, 1)] = entry;
  }
  barrier();

  const uint places = (first + count) / op.batch_size - first / op.batch_size + 1;
  for (uint place = thread; place < places; place += gl_WorkGroupSize.x) {
    const uint done = min(place * op.batch_size, count);
    const uvec4 batch = uvec4(expert, first + done, min(count - done, op.batch_size), 0);
    WordQuads(op.batches).at[expert + first / op.batch_size + place] = batch;
  }
}
