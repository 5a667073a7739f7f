// Part of weights.glsl: the types whose codes are indices into a table. Their fields are the file's own.

uvec4 look_up(Address table, uvec4 indices) {
  FixedWords words = FixedWords(table);
  return uvec4(words.at[indices.x], words.at[indices.y], words.at[indices.z], words.at[indices.w]);
}

uvec4 look_up_octets(Address table, uvec2 indices) {
  return uvec4(FixedWordPairs(table).at[indices.x], FixedWordPairs(table).at[indices.y]);
}

float nibble_scale(Stored stored) {
  if (kType == kIq4Nl) return unpackHalf2x16(stored.side).x;
  if (kType == kMxfp4) {
    // Two to the power of exponent - 128; the two smallest are subnormal.
    const uint exponent = stored.side & 255;
    return uintBitsToFloat(exponent >= 2 ? (exponent - 1) << 23 : 1u << (21 + exponent));
  }
  const uint steps = bits(stored.head.y, 4 * stored.place, 4) | bits(stored.head.x, 16 + 2 * stored.place, 2) << 4;
  precise float scale = unpackHalf2x16(stored.head.x).x * float(int(steps) - 32);
  return scale;
}

// For each byte, the table has its low nibble's value in bits 0 to 7 and its high nibble's in bits 16 to 23.
Piece nibble_piece(Stored stored, Address table) {
  Piece piece;
  [[unroll]] for (uint quad = 0; quad < 4; ++quad) {
    const uvec4 entries = look_up(table, four_fields(stored.front[quad], 8));
    const uvec2 pairs = entries.xz | entries.yw << 8;
    piece.low[quad] = (pairs.x & 0xffffu) | pairs.y << 16;
    piece.high[quad] = pairs.x >> 16 | (pairs.y & 0xffff0000u);
  }
  piece.factors = vec4(nibble_scale(stored));
  return piece;
}

// Sixteen bytes, none of them zero, and a bit for each.
uvec4 negate_where(uvec4 values, uint signs) {
  const uvec4 ones = four_fields(signs, 4) * 0x00204081u & 0x01010101u;
  return (values ^ ones * 255) + ones;
}

// Four times seven signs of eight: the number of negative values is even.
uint with_eighth_signs(uvec4 sevens) { return to_bytes(ivec4(sevens) | (bitCount(sevens) & 1) << 7); }

// The table holds 8 (value + 1). A value is moved up or down by an eighth, and these are its eighths.
uvec4 eighths_of(Address table, uvec2 indices, uvec2 is_moved_down) {
  return less_zero(look_up_octets(table, indices) + (1 - is_moved_down.xxyy) * 0x02020202u, 9);
}

Piece grid_piece(Stored stored, Address grid) {
  const uvec4 words = stored.rest;
  uvec4 indices = four_fields(words.x, 8);
  uint signs = 0;
  uint scale = stored.head.x;
  uvec2 steps;  // each half's scale is the block's times 2 * steps + 1
  Piece piece;
  if (kType == kIq3S) {
    piece.low = look_up(grid, indices | four_fields(stored.side, 1) << 8);
    piece.high = look_up(grid, four_fields(words.y, 8) | four_fields(stored.side >> 4, 1) << 8);
    signs = words.z;
    steps = uvec2(bits(stored.head.y, 4 * stored.place, 4));
  } else if (kType == kIq3Xxs) {
    piece.low = look_up(grid, indices);
    piece.high = look_up(grid, four_fields(words.y, 8));
    signs = with_eighth_signs(four_fields(words.z, 7));
    steps = uvec2(words.z >> 28);
  } else if (kType == kIq1S) {
    indices |= four_fields(stored.side, 3) << 8;
    piece.low = eighths_of(grid, indices.xy, uvec2(bits(stored.side, 15, 1)));
    piece.high = eighths_of(grid, indices.zw, uvec2(bits(stored.side, 15, 1)));
    steps = uvec2(bits(stored.side, 12, 3));
  } else if (kType == kIq1M) {
    const uvec4 extras = four_fields(stored.side, 4);
    indices |= (extras & 7) << 8;
    piece.low = eighths_of(grid, indices.xy, extras.xy >> 3);
    piece.high = eighths_of(grid, indices.zw, extras.zw >> 3);
    const uint word = stored.place < 4 ? stored.head.x : stored.head.y;
    steps = four_fields(word >> (stored.place / 2 % 2 * 16 + stored.place % 2 * 6), 3).xy;
    const uvec2 tops = (stored.head >> 12 & 15) | (stored.head >> 24 & 240);
    scale = tops.x | tops.y << 8;
  } else {
    if (kType == kIq2S) {
      indices |= four_fields(stored.side, 2) << 8;
      signs = words.y;
      steps = four_fields(stored.side, 4).zw;
    } else if (kType == kIq2Xs) {
      const uvec4 fields = words.xxyy >> uvec4(0, 16, 0, 16);
      indices = fields & 511;
      signs = with_eighth_signs(fields >> 9 & 127);
      steps = four_fields(stored.side, 4).xy;
    } else {
      signs = with_eighth_signs(four_fields(words.y, 7));
      steps = uvec2(words.y >> 28);
    }
    piece.low = look_up_octets(grid, indices.xy);
    piece.high = look_up_octets(grid, indices.zw);
  }
  const float unit = kType == kIq3S ? 1.0 : kType == kIq3Xxs ? 0.25 : 0.125;
  precise vec2 scales = unpackHalf2x16(scale).x * unit * vec2(2 * steps + 1);
  return Piece(negate_where(piece.low, signs), negate_where(piece.high, signs >> 16), scales.xyxy);
}
