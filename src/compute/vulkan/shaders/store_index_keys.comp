#version 460
// Backend::store_index_keys for one run, with a workgroup for each block that it completes.
#include "common.glsl"
#include "history.glsl"
#include "numbers.glsl"
#include "pages.glsl"

layout(local_size_x = 64) in;

struct Arguments {
  History history;
  Rows angles;
  Pages pages;
  Address norm_weight;
  float epsilon;
};
#include "dispatch.glsl"
#include "sum.glsl"

uint row;  // of the block's last token
float norm_factor;

float pooled(uint channel) {
  precise float sum = 0;
  [[unroll]] for (uint token = 0; token < kBlockTokens; ++token) {
    sum += FixedFloats(row_before(op.history, row, kBlockTokens - 1 - token)).at[channel];
  }
  sum *= 1.0 / kBlockTokens;
  return sum;
}

float normed(uint channel) {
  precise float value = pooled(channel) * norm_factor * FixedFloats(op.norm_weight).at[channel];
  return value;
}

float turned(uint channel) {
  if (channel >= op.history.rows.width) return 0;
  if (channel >= op.angles.width) return normed(channel);
  const uint pairs = op.angles.width / 2;
  const float other = channel < pairs ? -normed(channel + pairs) : normed(channel - pairs);
  const float cosine = value_at(op.angles, row, channel % pairs);
  precise float value = normed(channel) * cosine + other * value_at(op.angles, row, pairs + channel % pairs);
  return value;
}

void main() {
  const uint block = op.history.start / kBlockTokens + group_index();
  const uint size = op.history.rows.width;
  row = (block + 1) * kBlockTokens - 1 - op.history.start;

  precise float squares = 0;
  for (uint channel = gl_LocalInvocationID.x; channel < size; channel += gl_WorkGroupSize.x) {
    const float value = pooled(channel);
    squares = fma(value, value, squares);
  }
  precise float factor = 1 / sqrt(workgroup_sum(squares) / float(size) + op.epsilon);
  norm_factor = factor;

  Words key = Words(index_key_of(op.pages, block));
  for (uint pair = gl_LocalInvocationID.x; pair < divide_up(size, 8) * 4; pair += gl_WorkGroupSize.x) {
    key.at[pair / 4 * 4 * kPageBlocks + pair % 4] = to_halves(turned(2 * pair), turned(2 * pair + 1));
  }
}
