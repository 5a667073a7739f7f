// Reads one piece of one row from a panel of any type. packing.h describes the layout.

// GGUF's type ids.
const uint kF32 = 0, kF16 = 1, kBf16 = 30;
const uint kQ4_1 = 3, kQ5_1 = 7, kQ2K = 10, kQ3K = 11, kQ4K = 12, kQ5K = 13, kQ6K = 14;
const uint kIq4Nl = 20, kIq4Xs = 23, kMxfp4 = 39;
const uint kIq2Xxs = 16, kIq2Xs = 17, kIq3Xxs = 18, kIq1S = 19, kIq3S = 21, kIq2S = 22, kIq1M = 29;

layout(constant_id = 0) const uint kType = kF32;
layout(constant_id = 1) const uint kCodeWords = 8;
layout(constant_id = 2) const uint kSideBytes = 0;
layout(constant_id = 3) const uint kHeadBytes = 0;

const uint kPanelRows = 16;
const uint kRecordBytes = kPanelRows * (4 * kCodeWords + kSideBytes);

const bool kIsFloat = kType == kF32 || kType == kF16 || kType == kBf16;
const bool kLooksUpNibbles = kType == kIq4Nl || kType == kIq4Xs || kType == kMxfp4;
const bool kHasGrid = kType >= kIq2Xxs && kType <= kIq1M && !kLooksUpNibbles;
const bool kHasOffsets = kType == kQ4_1 || kType == kQ5_1 || kType == kQ2K || kType == kQ4K || kType == kQ5K;
const bool kScalesHalves =
    kType == kQ2K || kType == kQ3K || kType == kQ6K || kType == kIq2Xs || kType == kIq2S || kType == kIq1M;

// A piece as it is stored.
struct Stored {
  uvec4 front;  // the first four code words, if there are as many
  uvec4 rest;
  uint side;
  uvec2 head;
  uint place;  // of the piece in its block of 256
};

// The bits above a field of one or two bytes belong to other rows.
uint field_at(Address panel, uint offset) { return FixedWords(panel).at[offset / 4] >> (offset % 4 * 8); }

Stored load_stored(Address panel, uint pieces, uint row, uint piece) {
  Stored stored = Stored(uvec4(0), uvec4(0), 0, uvec2(0), piece % 8);
  const uint record = piece * kRecordBytes;
  const uint front_words = kCodeWords >= 4 ? 4 : 0;
  const uint rest_words = kCodeWords - front_words;
  const uint rest = record + 4 * kPanelRows * front_words;
  if (front_words == 4) stored.front = FixedWordQuads(panel).at[record / 16 + row];
  if (rest_words == 4) stored.rest = FixedWordQuads(panel).at[rest / 16 + row];
  if (rest_words == 2 || rest_words == 3) stored.rest.xy = FixedWordPairs(panel).at[rest / 8 + row];
  if (rest_words == 3) stored.rest.z = FixedWords(panel).at[rest / 4 + 2 * kPanelRows + row];
  if (rest_words == 1) stored.rest.x = FixedWords(panel).at[rest / 4 + row];
  if (kSideBytes > 0) stored.side = field_at(panel, record + 4 * kPanelRows * kCodeWords + row * kSideBytes);

  const uint head = pieces * kRecordBytes + (piece / 8 * kPanelRows + row) * kHeadBytes;
  if (kHeadBytes == 8) stored.head = FixedWordPairs(panel).at[head / 8];
  if (kHeadBytes == 2 || kHeadBytes == 4) stored.head.x = field_at(panel, head);
  return stored;
}

uint bits(uint word, uint first, uint count) { return bitfieldExtract(word, int(first), int(count)); }
uvec4 four_fields(uint word, uint width) { return uvec4(word) >> (uvec4(0, 1, 2, 3) * width) & ((1u << width) - 1); }

// Bytes below 128, each less `zero`.
uvec4 less_zero(uvec4 codes, uint zero) { return (codes + (128 - zero) * 0x01010101u) ^ 0x80808080u; }

Piece float_piece(Stored stored) {
  if (kType == kF32) return Piece(stored.front, stored.rest, vec4(0));
  if (kType == kF16) {
    return Piece(floatBitsToUint(from_halves(stored.front.xy)), floatBitsToUint(from_halves(stored.front.zw)), vec4(0));
  }
  const uvec4 shifts = uvec4(16, 0, 16, 0);
  return Piece(stored.front.xxyy << shifts & 0xffff0000u, stored.front.zzww << shifts & 0xffff0000u, vec4(0));
}

vec4 linear_factors(Stored stored) {
  if (kHeadBytes == 0) return unpackHalf2x16(stored.side).xxyy;
  vec4 steps = from_bytes(stored.side);
  if (kType == kQ4K || kType == kQ5K) steps = steps.xxyy;
  if (kType == kQ2K) steps = vec4(four_fields(stored.side, 4).xzyw);
  precise vec4 factors = unpackHalf2x16(stored.head.x).xxyy * steps;
  return factors;
}

// The types whose codes are evenly spaced. A code has as many bits as a piece has words.
Piece linear_piece(Stored stored) {
  if (kCodeWords == 8) return Piece(stored.front, stored.rest, linear_factors(stored));
  uvec4 low = stored.front & 0x0f0f0f0fu;
  uvec4 high = stored.front >> 4 & 0x0f0f0f0fu;
  if ((kCodeWords & 2) != 0) {
    low |= (uvec4(stored.rest.x) >> uvec4(0, 2, 4, 6) & 0x03030303u) << (kCodeWords & 4);
    high |= (uvec4(stored.rest.y) >> uvec4(0, 2, 4, 6) & 0x03030303u) << (kCodeWords & 4);
  }
  if ((kCodeWords & 1) != 0) {
    const uvec4 tops = uvec4(kCodeWords == 3 ? stored.rest.z : stored.rest.x);
    low |= (tops >> uvec4(0, 1, 2, 3) & 0x01010101u) << (kCodeWords - 1);
    high |= (tops >> uvec4(4, 5, 6, 7) & 0x01010101u) << (kCodeWords - 1);
  }
  if (kHasOffsets) return Piece(low, high, linear_factors(stored));
  const uint zero = 1u << (kCodeWords - 1);
  return Piece(less_zero(low, zero), less_zero(high, zero), linear_factors(stored));
}

#include "codebooks.glsl"

Piece load_weights(Address panel, uint pieces, uint row, uint piece, Address codebook) {
  const Stored stored = load_stored(panel, pieces, row, piece);
  if (kIsFloat) return float_piece(stored);
  if (kLooksUpNibbles) return nibble_piece(stored, codebook);
  return kHasGrid ? grid_piece(stored, codebook) : linear_piece(stored);
}
