#version 460
// A workgroup writes one token's best blocks in rising order, the lowest index winning a tie. Scores are not negative,
// so their bits are in their order. Four histograms find the lowest chosen score, a byte at a time, and then each thread
// writes the chosen blocks of its own stretch.
#include "common.glsl"

layout(local_size_x = 256) in;

struct Arguments {
  Rows scores;  // in whole sixteens
  Rows selection;
  uint start;
};
#include "dispatch.glsl"

const uint kThreads = 256;

shared uint counts[kThreads];
shared uvec2 addends[kThreads];
shared uvec2 sixteenths[16];
shared uint found_byte;
shared uint found_above;

uint thread;
uint blocks;

// A thread reads sixteen scores at once, since it has little else to do while it waits for them.
uint scores[16];

void read_scores(uint first) {
  [[unroll]] for (uint quad = 0; quad < 4; ++quad) {
    const uvec4 words = FixedWordQuads(row_of(op.scores, group_index()) + 4 * first).at[quad];
    [[unroll]] for (uint at = 0; at < 4; ++at) scores[4 * quad + at] = words[at];
  }
}

// Counts the byte at `shift` of the scores that begin as `prefix` does.
void count_bytes(uint prefix, uint shift) {
  counts[thread] = 0;
  barrier();
  // Most scores share their first byte, and threads would queue at its counter.
  uint byte = 0;
  uint repeats = 0;
  for (uint first = 16 * thread; first < blocks; first += 16 * kThreads) {
    read_scores(first);
    [[unroll]] for (uint at = 0; at < 16; ++at) {
      const uint difference = (scores[at] ^ prefix) >> shift;
      const bool is_counted = first + at < blocks && difference < 256;
      if (is_counted && difference != byte) {
        atomicAdd(counts[byte], repeats);
        byte = difference;
        repeats = 0;
      }
      repeats += uint(is_counted);
    }
  }
  atomicAdd(counts[byte], repeats);
  barrier();
}

// The sum over the threads before this one.
uvec2 sum_before(uvec2 value) {
  addends[thread] = value;
  barrier();
  uvec2 sum = uvec2(0);
  for (uint earlier = thread / 16 * 16; earlier < thread; ++earlier) sum += addends[earlier];
  if (thread % 16 == 15) sixteenths[thread / 16] = sum + value;
  barrier();
  for (uint earlier = 0; earlier < thread / 16; ++earlier) sum += sixteenths[earlier];
  return sum;
}

// The lowest chosen score, and how many blocks with that score are chosen.
uvec2 find_floor() {
  uint prefix = 0;
  uint wanted = op.selection.width;
  for (int shift = 24; shift >= 0; shift -= 8) {
    count_bytes(prefix, shift);
    const uint byte = 255 - thread;
    const uint above = sum_before(uvec2(counts[byte], 0)).x;
    if (above < wanted && above + counts[byte] >= wanted) {
      found_byte = byte;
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
  const uint stretch = 16 * divide_up(blocks, 16 * kThreads);
  const uint end = min((thread + 1) * stretch, blocks);
  uvec2 own = uvec2(0);  // the scores above the lowest, and those equal to it
  for (uint first = thread * stretch; first < end; first += 16) {
    read_scores(first);
    [[unroll]] for (uint at = 0; at < 16; ++at) {
      own += uint(first + at < end) * uvec2(scores[at] > lowest.x, scores[at] == lowest.x);
    }
  }

  const uvec2 before = sum_before(own);
  uint ties = before.y;
  uint place = before.x + min(ties, lowest.y);
  for (uint first = thread * stretch; first < end; first += 16) {
    read_scores(first);
    [[unroll]] for (uint at = 0; at < 16; ++at) {
      const bool is_tie = scores[at] == lowest.x;
      if (first + at < end && (is_tie ? ties < lowest.y : scores[at] > lowest.x)) chosen.at[place++] = first + at;
      ties += uint(is_tie);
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
