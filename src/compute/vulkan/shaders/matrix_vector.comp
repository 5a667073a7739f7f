#version 460
// A product with a few tokens. A workgroup takes a panel, and a thread one part of one row, so that sixteen
// neighbouring threads read one run of memory.
#include "common.glsl"

const bool kIsTiled = false;
layout(constant_id = 4) const uint kTokens = 1;  // up to 4
layout(local_size_x_id = 5) in;                  // 16 for each part, up to 256
#include "product.glsl"

shared float part_sums[4][256];

void main() {
  const Batch batch = batch_at(group_index() % op.batch_count, kTokens);
  const uint panel = group_index() / op.batch_count;
  const uint thread = gl_LocalInvocationID.x;
  const uint row = thread % kPanelRows;
  const uint part = thread / kPanelRows;

  Address inputs[kTokens];
  float sums[kTokens];
  [[unroll]] for (uint token = 0; token < kTokens; ++token) {
    inputs[token] = inputs_of(entry_of(batch, token));
    sums[token] = 0;
  }
  const Address rows = panel_of(batch.expert, panel);
  const uint end = min((part + 1) * op.part_pieces, op.pieces);
  for (uint piece = part * op.part_pieces; piece < end; ++piece) {
    const Piece weights = load_weights(rows, op.pieces, row, piece, op.codebook);
    [[unroll]] for (uint token = 0; token < kTokens; ++token) {
      sums[token] = add_product(sums[token], weights, FixedPieces(inputs[token]).at[piece]);
    }
  }
  [[unroll]] for (uint token = 0; token < kTokens; ++token) part_sums[token][thread] = sums[token];
  barrier();

  const uint parts = gl_WorkGroupSize.x / kPanelRows;
  const uint column = panel * kPanelRows + row;
  for (uint token = part; token < batch.count && column < op.result.width; token += parts) {
    precise float total = 0;
    [[unroll]] for (uint at = 0; at < parts; ++at) total += part_sums[token][at * kPanelRows + row];
    set_value(op.result, entry_of(batch, token), column, total);
  }
}
