#version 460
// A product with many tokens. A workgroup takes 64 rows and up to 64 tokens, four pieces at a time: each thread decodes
// one piece of weights and fetches one of inputs, and then multiplies 4 rows with kTokens tokens.
#include "common.glsl"

const bool kIsTiled = true;
layout(constant_id = 4) const uint kTokens = 4;  // up to 4
layout(local_size_x = 256) in;
#include "product.glsl"

const uint kDepth = 4;
shared Piece tile_weights[kDepth][64];
shared Piece tile_inputs[kDepth][64 + 1];  // so that neighbouring threads write to different banks

void main() {
  const Batch batch = batch_at(group_index() % op.batch_count, 16 * kTokens);
  if (batch.count == 0) return;
  const uint first_row = group_index() / op.batch_count * 64;
  const uint thread = gl_LocalInvocationID.x;
  const uint across = thread % 16;
  const uint down = thread / 16;
  const Address rows = panel_of(batch.expert, (first_row + thread % 64) / kPanelRows);
  const Address inputs = inputs_of(entry_of(batch, thread / kDepth));

  float sums[kTokens][4];
  precise float totals[kTokens][4];
  [[unroll]] for (uint at = 0; at < 4 * kTokens; ++at) sums[at / 4][at % 4] = totals[at / 4][at % 4] = 0;

  uint part_end = min(op.part_pieces, op.pieces);
  for (uint first = 0; first < op.pieces; first += kDepth) {
    const uint last = op.pieces - 1;
    tile_weights[thread / 64][thread % 64] =
        load_weights(rows, op.pieces, across, min(first + thread / 64, last), op.codebook);
    tile_inputs[thread % kDepth][thread / kDepth] = FixedPieces(inputs).at[min(first + thread % kDepth, last)];
    barrier();

    for (uint piece = first; piece < min(first + kDepth, op.pieces); ++piece) {
      Piece weights[4];
      [[unroll]] for (uint row = 0; row < 4; ++row) weights[row] = tile_weights[piece - first][16 * row + across];
      [[unroll]] for (uint token = 0; token < kTokens; ++token) {
        const Piece values = tile_inputs[piece - first][16 * token + down];
        [[unroll]] for (uint row = 0; row < 4; ++row) {
          sums[token][row] = add_product(sums[token][row], weights[row], values);
        }
      }
      if (piece + 1 < part_end) continue;
      part_end = min(part_end + op.part_pieces, op.pieces);
      [[unroll]] for (uint at = 0; at < 4 * kTokens; ++at) {
        totals[at / 4][at % 4] += sums[at / 4][at % 4];
        sums[at / 4][at % 4] = 0;
      }
    }
    barrier();
  }

  [[unroll]] for (uint token = 0; token < kTokens; ++token) {
    const uint entry = entry_of(batch, 16 * token + down);
    [[unroll]] for (uint row = 0; row < 4; ++row) {
      const uint column = first_row + 16 * row + across;
      if (16 * token + down < batch.count && column < op.result.width) {
        set_value(op.result, entry, column, totals[token][row]);
      }
    }
  }
}
