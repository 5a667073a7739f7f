#version 460
// Cuts rows into the pieces that matrix products read. A thread makes one piece.
#include "common.glsl"
#include "numbers.glsl"
#include "piece.glsl"

layout(constant_id = 0) const bool kQuantises = true;
layout(local_size_x = 64) in;

struct Arguments {
  Rows values;
  Address pieces;
  uint count;
};
#include "dispatch.glsl"

Piece quantised(Address row, uint first) {
  vec4 quads[8];
  vec4 largest = vec4(0);
  [[unroll]] for (uint quad = 0; quad < 8; ++quad) {
    quads[quad] = quad_at(row, first + 4 * quad);
    largest = max(largest, abs(quads[quad]));
  }
  precise float scale = largest_of(largest) / 127;

  Piece piece;
  ivec2 sums = ivec2(0);
  [[unroll]] for (uint quad = 0; quad < 4; ++quad) {
    const ivec4 low = to_codes(quads[quad], scale);
    const ivec4 high = to_codes(quads[4 + quad], scale);
    piece.low[quad] = to_bytes(low);
    piece.high[quad] = to_bytes(high);
    sums += ivec2(low.x + low.y + low.z + low.w, high.x + high.y + high.z + high.w);
  }
  precise vec4 factors = vec4(1, sums.x + sums.y, sums) * scale;
  piece.factors = factors;
  return piece;
}

Piece padded(Address row, uint first) {
  Piece piece = Piece(uvec4(0), uvec4(0), vec4(0));
  [[unroll]] for (uint at = 0; at < 4; ++at) {
    if (first + at < op.values.width) piece.low[at] = FixedWords(row).at[first + at];
    if (first + 4 + at < op.values.width) piece.high[at] = FixedWords(row).at[first + 4 + at];
  }
  return piece;
}

void main() {
  const uint size = kQuantises ? 32 : 8;
  const uint pieces = divide_up(op.values.width, size);
  if (thread_index() / pieces >= op.count) return;
  const Address row = row_of(op.values, thread_index() / pieces);
  const uint first = thread_index() % pieces * size;
  Pieces(op.pieces).at[thread_index()] = kQuantises ? quantised(row, first) : padded(row, first);
}
