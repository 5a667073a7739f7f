// A sum over the workgroup, whose size is a multiple of 8 up to 256, in a fixed tree.

shared float addends[256];
shared float eighths[8];

float workgroup_sum(float value) {
  const uint thread = gl_LocalInvocationID.x;
  addends[thread] = value;
  barrier();
  if (thread < 8) {
    precise float eighth = 0;
    for (uint at = thread; at < gl_WorkGroupSize.x; at += 8) eighth += addends[at];
    eighths[thread] = eighth;
  }
  barrier();
  precise float total = 0;
  [[unroll]] for (uint at = 0; at < 8; ++at) total += eighths[at];
  return total;
}
