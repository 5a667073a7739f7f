#version 460
// Rounds one run's keys and values into its pages. A thread takes eight channels of one head of one token.
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#include "common.glsl"
#include "numbers.glsl"
#include "pages.glsl"

layout(local_size_x = 64) in;
layout(buffer_reference, std430, buffer_reference_align = 2) buffer Shorts { uint16_t at[]; };
layout(buffer_reference, std430, buffer_reference_align = 1) buffer Bytes { uint8_t at[]; };

struct Arguments {
  Rows keys;
  Rows values;
  Pages pages;
  uint start;
  uint count;
};
#include "dispatch.glsl"

// Stores the scale of the 32 channels around `channel`, and returns it as it is stored.
float store_scale(Address head, uint channel, Address scales, uint token) {
  vec4 largest = vec4(0);
  [[unroll]] for (uint at = 0; at < 32; at += 4) largest = max(largest, abs(quad_at(head, channel / 32 * 32 + at)));
  precise float scale = largest_of(largest) / 127;
  const uint stored = to_half(scale);
  if (channel % 32 == 0) Shorts(scales).at[channel / 32 * kBlockTokens + token] = uint16_t(stored);
  return unpackHalf2x16(stored).x;
}

void store_key(Address key, uint channel, Address block, uint token) {
  const vec4 low = quad_at(key, channel);
  const vec4 high = quad_at(key, channel + 4);
  const uint place = channel / 8 * kBlockTokens + token;
  if (kInBytes) {
    const float scale = store_scale(key, channel, block + kKeyScalesOffset, token);
    WordPairs(block).at[place] = uvec2(to_bytes(to_codes(low, scale)), to_bytes(to_codes(high, scale)));
  } else {
    WordQuads(block).at[place] =
        uvec4(to_halves(low.x, low.y), to_halves(low.z, low.w), to_halves(high.x, high.y), to_halves(high.z, high.w));
  }
}

void store_value(Address value, uint channel, Address block, uint token) {
  const float scale = kInBytes ? store_scale(value, channel, block + kValueScalesOffset, token) : 1;
  [[unroll]] for (uint at = 0; at < 8; ++at) {
    const float number = FixedFloats(value).at[channel + at];
    const uint place = (channel + at) * kBlockTokens + token;
    if (kInBytes) {
      Bytes(block + kValuesOffset).at[place] = uint8_t(uint(to_codes(vec4(number), scale).x));
    } else {
      Shorts(block + kValuesOffset).at[place] = uint16_t(to_half(number));
    }
  }
}

void main() {
  const uint octets = kHeadSize / 8;
  const uint channel = thread_index() % octets * 8;
  const uint head = thread_index() / octets % op.pages.heads;
  const uint row = thread_index() / octets / op.pages.heads;
  if (row >= op.count) return;
  const uint index = op.start + row;
  const Address block = block_of(op.pages, head, index / kBlockTokens);
  store_key(row_of(op.keys, row) + 4 * head * kHeadSize, channel, block, index % kBlockTokens);
  store_value(row_of(op.values, row) + 4 * head * kHeadSize, channel, block, index % kBlockTokens);
}
