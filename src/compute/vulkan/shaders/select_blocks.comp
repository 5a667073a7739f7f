#version 460
// A workgroup writes one token's best blocks in rising order, the lowest index winning a tie. Scores are not negative,
// so their bits are in their order. Four histograms find the lowest chosen score, a byte at a time, and then each thread
// writes the chosen blocks of its own stretch.
#include "common.glsl"

layout(local_size_x = 256) in;

struct Arguments {
  Rows scores;  // aligned to 16 bytes
  Rows selection;
  uint start;
};
#include "dispatch.glsl"

const uint kThreads = 256;

shared uint counts[kThreads];
shared uint tie_counts[kThreads];
shared uint found_byte;
shared uint found_above;

uint thread;
uint blocks;

uvec4 scores_at(uint quad) { return FixedWordQuads(row_of(op.scores, group_index())).at[quad]; }

// Counts the byte at `shift` of the scores that begin as `prefix` does.
void count_bytes(uint prefix, uint shift) {
  counts[thread] = 0;
  barrier();
  // Most scores share their first byte, and threads would queue at its counter.
  uint byte = 0;
  uint repeats = 0;
  for (uint quad = thread; 4 * quad < blocks; quad += kThreads) {
    const uvec4 differences = (scores_at(quad) ^ prefix) >> shift;
    [[unroll]] for (uint at = 0; at < 4; ++at) {
      if (4 * quad + at >= blocks || differences[at] > 255) continue;
      if (differences[at] != byte) {
        atomicAdd(counts[byte], repeats);
        byte = differences[at];
        repeats = 0;
      }
      ++repeats;
    }
  }
  atomicAdd(counts[byte], repeats);
  barrier();
}

// The lowest chosen score, and how many blocks with that score are chosen.
uvec2 find_floor() {
  uint prefix = 0;
  uint wanted = op.selection.width;
  for (int shift = 24; shift >= 0; shift -= 8) {
    count_bytes(prefix, shift);
    uint above = 0;
    for (uint byte = thread + 1; byte < 256; ++byte) above += counts[byte];
    if (above < wanted && above + counts[thread] >= wanted) {
      found_byte = thread;
      found_above = above;
    }
    barrier();
    prefix |= found_byte << shift;
    wanted -= found_above;
  }
  return uvec2(prefix, wanted);
}

void write_best(Words chosen) {
  const uvec2 lowest = find_floor();
  const uint stretch = divide_up(blocks, 4 * kThreads);
  const uint end = min((thread + 1) * stretch, divide_up(blocks, 4));
  uint above = 0;
  uint ties = 0;
  for (uint quad = thread * stretch; quad < end; ++quad) {
    const uvec4 scores = scores_at(quad);
    [[unroll]] for (uint at = 0; at < 4; ++at) {
      above += uint(4 * quad + at < blocks && scores[at] > lowest.x);
      ties += uint(4 * quad + at < blocks && scores[at] == lowest.x);
    }
  }
  counts[thread] = above;
  tie_counts[thread] = ties;
  barrier();

  above = 0;
  ties = 0;
  for (uint earlier = 0; earlier < thread; ++earlier) {
    above += counts[earlier];
    ties += tie_counts[earlier];
  }
  uint place = above + min(ties, lowest.y);
  for (uint quad = thread * stretch; quad < end; ++quad) {
    const uvec4 scores = scores_at(quad);
    [[unroll]] for (uint at = 0; at < 4; ++at) {
      if (4 * quad + at >= blocks) continue;
      if (scores[at] > lowest.x || (scores[at] == lowest.x && ties++ < lowest.y)) chosen.at[place++] = 4 * quad + at;
    }
  }
}

void main() {
  thread = gl_LocalInvocationID.x;
  blocks = (op.start + group_index() + 1) / 4;
  Words chosen = Words(row_of(op.selection, group_index()));
  if (blocks > op.selection.width) {
    write_best(chosen);
  } else {
    for (uint block = thread; block < blocks; block += kThreads) chosen.at[block] = block;
  }
}
