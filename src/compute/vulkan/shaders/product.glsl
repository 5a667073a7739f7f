// What the two kernels for matrix products share, and with it their bits: a row's pieces are cut into parts, whose
// length depends on the row's alone. A part is one chain of add_product() from zero, and the parts are added in order.

#extension GL_EXT_spirv_intrinsics : require
#include "numbers.glsl"
#include "piece.glsl"
#include "weights.glsl"

layout(constant_id = 6) const bool kHasExperts = false;

struct Arguments {
  Rows result;  // a row for each entry, as wide as the matrix has rows
  Address first_slab;
  Address slabs;  // the addresses of all of them
  Address codebook;
  Address inputs;
  Address batches;  // with experts only
  Address order;    // with experts, in tiles: the entries, sorted by expert
  uint slab_panels;
  uint panel_bytes;
  uint pieces;
  uint part_pieces;
  uint entries;
  uint entries_per_input;
  uint batch_count;
};
#include "dispatch.glsl"

// Entries that one workgroup multiplies with one expert. There may be none.
struct Batch {
  uint expert;
  uint first;
  uint count;
};

Batch batch_at(uint index, uint size) {
  if (!kHasExperts) return Batch(0, index * size, min(size, op.entries - index * size));
  const uvec4 words = FixedWordQuads(op.batches).at[index];
  return Batch(words.x, words.y, words.z);
}

// A place past the batch's end gives its last entry.
uint entry_of(Batch batch, uint place) {
  const uint sorted = batch.first + min(place, batch.count - 1);
  return kHasExperts && kIsTiled ? FixedWords(op.order).at[sorted] : sorted;
}

Address inputs_of(uint entry) { return op.inputs + Address(entry / op.entries_per_input) * (48 * op.pieces); }

// A panel past the matrix's end gives its last.
Address panel_of(uint expert, uint panel) {
  const uint panels = divide_up(op.result.width, kPanelRows);
  const uint index = expert * panels + min(panel, panels - 1);
  const Address slab = index < op.slab_panels ? op.first_slab : Addresses(op.slabs).at[index / op.slab_panels];
  return slab + Address(index % op.slab_panels) * op.panel_bytes;
}

// OpSDot, on four signed bytes packed in a word. Debian 12's glslc has no name for it.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packed_dot(uint left, uint right, spirv_literal uint format);

int dot_bytes(uvec4 left, uvec4 right) {
  int sum = 0;
  [[unroll]] for (uint quad = 0; quad < 4; ++quad) sum += packed_dot(left[quad], right[quad], 0);
  return sum;
}

float add_product(float earlier, Piece weights, Piece inputs) {
  precise float sum = earlier;
  if (kIsFloat) {
    [[unroll]] for (uint at = 0; at < 4; ++at) {
      sum = fma(uintBitsToFloat(weights.low[at]), uintBitsToFloat(inputs.low[at]), sum);
      sum = fma(uintBitsToFloat(weights.high[at]), uintBitsToFloat(inputs.high[at]), sum);
    }
    return sum;
  }
  const int low = dot_bytes(weights.low, inputs.low);
  const int high = dot_bytes(weights.high, inputs.high);
  if (kScalesHalves) {
    sum = fma(float(low), weights.factors.x * inputs.factors.x, sum);
    sum = fma(float(high), weights.factors.y * inputs.factors.x, sum);
    if (kHasOffsets) sum = fma(weights.factors.w, inputs.factors.w, fma(weights.factors.z, inputs.factors.z, sum));
  } else {
    sum = fma(float(low + high), weights.factors.x * inputs.factors.x, sum);
    if (kHasOffsets) sum = fma(weights.factors.z, inputs.factors.y, sum);
  }
  return sum;
}
