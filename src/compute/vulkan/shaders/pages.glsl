// One layer's part of a page: for each KV head 32 blocks of four tokens, and then a sparse layer's index keys. A block
// is one run of memory, so dense and sparse attention read it alike.
//
//   keys     [channel / 8][token][channel % 8], for a thread to read eight channels of its key at once
//   values   [channel][token], for a thread to read four tokens of its channel at once
//   scales   8-bit only: f16 [channel / 32][token] for the keys, and the same for the values
//
// Index keys are f16 [channel / 8][block][channel % 8].

layout(constant_id = 0) const uint kHeadSize = 128;
layout(constant_id = 1) const bool kInBytes = false;

const uint kPageTokens = 128;
const uint kBlockTokens = 4;
const uint kPageBlocks = kPageTokens / kBlockTokens;

// In bytes, from the start of a block.
const uint kValuesOffset = kBlockTokens * kHeadSize * (kInBytes ? 1 : 2);
const uint kKeyScalesOffset = 2 * kValuesOffset;
const uint kValueScalesOffset = kKeyScalesOffset + kHeadSize / 4;
const uint kBlockBytes = kKeyScalesOffset + (kInBytes ? kHeadSize / 2 : 0);

// One sequence's share of a store.
struct Pages {
  Address table;  // the address of each page
  uint offset;    // of the layer in a page
  uint heads;
};

Address layer_of(Pages pages, uint page) { return Addresses(pages.table).at[page] + pages.offset; }

// `block` counts from the start of the sequence.
Address block_of(Pages pages, uint head, uint block) {
  return layer_of(pages, block / kPageBlocks) + (head * kPageBlocks + block % kPageBlocks) * kBlockBytes;
}

// The first eight channels of a block's index key. The next are kPageBlocks WordQuads further on.
Address index_key_of(Pages pages, uint block) {
  return layer_of(pages, block / kPageBlocks) + (pages.heads * kPageBlocks * kBlockBytes + block % kPageBlocks * 16);
}
