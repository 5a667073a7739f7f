#pragma once

// The part of a kernel table that serves recurrent layers, sparse attention and residuals of several streams.

#include <cstddef>
#include <cstdint>

#include "compute/backend.h"

namespace benthic::cpu {

// One value head of a delta net, over consecutive tokens. Strides are from one token to the next, in floats.
struct DeltaTask {
  int head_size;
  int tokens;
  const float* keys;  // for each token its key and then its query, both of unit length
  const float* values;
  size_t value_stride;
  const float* decays;
  const float* betas;
  size_t rate_stride;
  // [value channel / kDeltaHeadUnit][key channel][value channel % kDeltaHeadUnit]: each strip of value channels is a
  // recurrence of its own, and stays in the first-level cache for all the tokens.
  float* state;
  float* spare_strip;  // if not null, the work is done here and the state is left as it was
  float* out;          // null to advance the state only
  size_t out_stride;
  int first_channel;  // the value channels to run, which are whole strips
  int end_channel;
};

struct RecurrentKernels {
  // out = silu(the sum over taps of rows[tap] * the kernel's row tap)
  void (*convolve)(const float* const* rows, const float* kernel, size_t kernel_stride, int taps, int count,
                   float* out);
  // out = in * factor / sqrt(sum of squares + 1e-6); `count` is a multiple of sixteen.
  void (*unit_length)(const float* in, int count, float factor, float* out);
  // decays = exp(rate * softplus(alpha + bias))
  void (*decays)(const float* alpha, const float* bias, const float* rate, int count, float* decays);
  void (*delta_rule)(const DeltaTask& task);
};

// A sparse layer's share of a page is [KV head][block] of keys and values, and then the blocks' index keys as 16-bit
// floats, [block / 16][channel][block % 16]. kernels/sparse_layout.h has the inside of a block.
inline constexpr int kBlockTokens = 4;
inline constexpr int kPageBlocks = kPageTokens / kBlockTokens;
inline constexpr int kGroupChannels = 32;
inline constexpr size_t kHalfGroupBytes = 512;
inline constexpr size_t kByteGroupBytes = 288;

// The query heads of one token that share a KV head, against some of its chosen blocks. A span is kPageBlocks of them.
struct SparseTask {
  KvType type;
  int head_size;
  int heads;
  const float* queries;            // [channel / 4][head][channel % 4], scaled so that scores are in bits
  const std::byte* const* blocks;  // padded with readable blocks to a whole number of spans
  int keys;                        // how many tokens of the blocks are seen
  // Span s of head h goes to partials + h * head_stride + s * (head_size + kPartialExtra).
  float* partials;
  size_t head_stride;
};

// The index queries of some tokens, against every block of some pages.
struct IndexTask {
  int index_size;
  int heads;
  int tokens;
  const float* queries;   // [channel][token][head]
  const std::byte* keys;  // in page zero of the pool
  size_t page_bytes;
  const int32_t* pages;
  int first_page;
  int end_page;
  float* scores;  // [token][block]
  size_t score_stride;
};

struct SparseKernels {
  // Writes one head's key and value at the token's place in a block.
  void (*store_kv)(KvType type, int head_size, const float* key, const float* value, int place, std::byte* block);
  void (*attend)(const SparseTask& task);
  // Scores are never negative and never NaN.
  void (*score_blocks)(const IndexTask& task);
};

// One row of the ops of the same names, with `count` streams of `width` values.
struct StreamKernels {
  void (*mix)(const float* streams, const float* gates, int count, int width, float* out);
  void (*inject)(const float* update, const float* gates, int count, int width, float* streams);
  void (*match)(const float* keys, const float* queries, const float* values, int count, int width, float* out);
};

}  // namespace benthic::cpu
