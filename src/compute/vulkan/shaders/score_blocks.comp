#version 460
// The indexer's score of each complete block for some tokens of one run. A thread takes one block for one token.
// Neighbouring workgroups take the same blocks, which are then in the cache.
#include "common.glsl"
#include "numbers.glsl"
#include "pages.glsl"

layout(constant_id = 2) const uint kIndexSize = 128;
layout(constant_id = 3) const uint kIndexHeads = 4;
layout(local_size_x = 128) in;

struct Arguments {
  Rows queries;
  Rows scores;
  Pages pages;
  uint start;
  uint count;
};
#include "dispatch.glsl"

void main() {
  const uint token = group_index() % op.count;
  const uint block = group_index() / op.count * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  // Threads past the end repeat the last block, so that all of them take the loop together.
  const uint blocks = max((op.start + token + 1) / kBlockTokens, 1);
  FixedWordQuads key = FixedWordQuads(index_key_of(op.pages, min(block, blocks - 1)));
  FixedFloats query = FixedFloats(row_of(op.queries, token));

  precise float sums[kIndexHeads];
  [[unroll]] for (uint head = 0; head < kIndexHeads; ++head) sums[head] = 0;
  for (uint first = 0; first < kIndexSize; first += 8) {
    const uvec4 words = key.at[first / 8 * kPageBlocks];
    [[unroll]] for (uint at = 0; at < 8; ++at) {
      const float value = unpackHalf2x16(words[at / 2])[at % 2];
      if (kIndexSize % 8 != 0 && first + at >= kIndexSize) continue;
      [[unroll]] for (uint head = 0; head < kIndexHeads; ++head) {
        sums[head] = fma(value, query.at[head * kIndexSize + first + at], sums[head]);
      }
    }
  }

  precise float score = 0;
  [[unroll]] for (uint head = 0; head < kIndexHeads; ++head) score += sums[head] > 0 ? sums[head] : 0;
  if (block < blocks) set_value(op.scores, token, block, score);
}
