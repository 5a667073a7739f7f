// Conversions between floats and the narrow numbers that are stored.

// To nearest, ties to even, which packHalf2x16 does not promise. The result is finite, so that a weight of zero always
// removes it.
uint to_half(float value) {
  const uint sign = floatBitsToUint(value) >> 16 & 0x8000;
  const uint size = min(floatBitsToUint(value) & 0x7fffffff, floatBitsToUint(65504.0));
  precise float subnormal = uintBitsToFloat(size) * 16777216.0;
  const uint normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  return sign | (size < 0x38800000 ? uint(roundEven(subnormal)) : normal);
}

uint to_halves(float low, float high) { return to_half(low) | to_half(high) << 16; }
vec4 from_halves(uvec2 words) { return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)); }

// The integers nearest to values / scale, held within -127 and 127.
ivec4 to_codes(vec4 values, float scale) {
  precise vec4 scaled = values * (scale > 1e-30 ? 1 / scale : 0);
  return ivec4(roundEven(clamp(scaled, -127, 127)));
}

uint to_bytes(ivec4 codes) {
  const uvec4 bytes = uvec4(codes & 255) << uvec4(0, 8, 16, 24);
  return bytes.x | bytes.y | bytes.z | bytes.w;
}
vec4 from_bytes(uint word) { return vec4(ivec4(uvec4(word) << uvec4(24, 16, 8, 0)) >> 24); }

float largest_of(vec4 values) { return max(max(values.x, values.y), max(values.z, values.w)); }

vec4 quad_at(Address row, uint first) {
  FixedFloats values = FixedFloats(row);
  return vec4(values.at[first], values.at[first + 1], values.at[first + 2], values.at[first + 3]);
}
