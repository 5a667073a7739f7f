#pragma once

// What a kernel table offers. A kernel is one thread's share of an op, on plain pointers. Every table gives the same
// bits and keeps the same bytes in a page; only packed weights may differ.

#include <cstddef>
#include <cstdint>

#include "compute/backend.h"
#include "compute/cpu/hybrid_kernels.h"

namespace benthic::cpu {

// Weights are packed in panels of this many rows, each as large as its rows were.
inline constexpr int kPanelRows = 16;

// Activations as they meet quantised weights: value i is scale * codes[i]. The sums cancel the weights' zero points
// and carry their offsets.
template <int kValues>
struct InputBlock;

template <>
struct InputBlock<32> {
  int8_t codes[32];
  float scale;
  int32_t minus_sums_32[1];
};

template <>
struct InputBlock<256> {
  int8_t codes[256];
  float scale;
  int32_t minus_sums_32[8];
  int16_t sums_32[8];
  int32_t minus_sums_16[16];
  int16_t sums_16[16];
};

// The same codes as 16-bit integers, for kernels/crossed.h.
template <int kValues>
struct CrossedInput {
  int16_t even[kValues / 2];
  int16_t odd[kValues / 2];
  float scale;
  int32_t minus_own_products;  // of even[i] and odd[i]
};

// Consecutive rows of a matrix, times some tokens.
struct MatmulTask {
  TensorType type;
  const std::byte* weights;  // whole panels, even if `rows` ends inside one
  bool in_place;             // the weights are the file's rows, not packed
  size_t row_bytes;
  int rows;
  int columns;
  int tokens;
  const void* const* inputs;  // for each token: floats, or the InputBlocks of the type's block size
  float* const* outputs;      // for each token
  int first_output;
  std::byte* scratch;  // matmul_scratch_bytes(columns), aligned to 64
};

// A strip of unpacked panels should stay in the second-level cache.
inline constexpr size_t kStripBytes = size_t{256} << 10;
constexpr size_t matmul_scratch_bytes(int columns) { return kStripBytes + size_t{16} * kPanelRows * columns; }

struct WeightKernels {
  // Packs one panel.
  void (*pack)(const std::byte* rows, size_t row_bytes, std::byte* panel);
  void (*matmul)(const MatmulTask& task);
  // If above one, a task of a few tokens is fastest with a multiple of this many panels.
  int streams;
};

// The result of attending to some keys is kept in head_size + kPartialExtra floats: the values weighted by
// 2^(score - largest), then that largest score, then the sum of the weights. Scores are in bits.
inline constexpr int kPartialExtra = 16;
// The largest score of a partial that has seen no key; the rest of such a partial is zero.
inline constexpr float kNoScore = -1e30F;

// The room for a prepared query.
constexpr size_t query_floats(KvType type, int head_size) { return size_t{type == KvType::f16 ? 1U : 5U} * head_size; }

struct QueryRow {
  const void* query;  // from prepare_query
  int first_key;      // the keys that it sees, as indices in the sequence
  int end_key;
  float* partial;
};

// Carries the requests for memory from one of a thread's attention tasks into its next.
struct Relay {
  // Called before a task's last span. It returns the head that the next task reads first, or null if that is not full.
  const std::byte* (*claim_next)(Relay& relay);
  bool requested;  // the task before has requested this one's first span
};

// Some queries of one KV head, against consecutive spans of its keys. Each span is folded into each row's partial.
struct AttentionTask {
  KvType type;
  int head_size;
  const std::byte* head;  // in page zero of the pool
  size_t page_bytes;
  const int32_t* pages;
  int first_span;
  int end_span;
  const QueryRow* rows;
  int row_count;
  // If not zero, spans are kept apart instead: span s goes to row.partial + (s - first_span) * span_stride.
  size_t span_stride;
  Relay* relay;  // may be null
};

// A page holds each KV head's keys and then its values, each of half this size.
constexpr size_t kv_head_bytes(KvType type, int head_size) {
  return size_t{2} * kPageTokens * (type == KvType::f16 ? head_size * 2 : head_size / 32 * 34);
}

struct KernelTable {
  const char* name;

  // Indexed by TensorType.
  WeightKernels weights[40];
  void (*quantize_32)(const float* in, int count, InputBlock<32>* out);
  void (*quantize_256)(const float* in, int count, InputBlock<256>* out);

  // Writes one token's key and value at its place in one head of a page.
  void (*store_kv)(KvType type, int head_size, const float* key, const float* value, int place, std::byte* head);
  // Fills at most query_floats().
  void (*prepare_query)(KvType type, int head_size, const float* query, float scale, void* out);
  void (*attend)(const AttentionTask& task);
  // Folds `count` partials that lie `stride` floats apart, in order, and writes the attention's result.
  void (*finish_attention)(int head_size, const float* partials, int count, size_t stride, float* out);

  // On one row, or one head of it.
  void (*rms_norm)(const float* in, const float* weight, int count, float epsilon, float* out);
  void (*layer_norm)(const float* in, const float* weight, const float* bias, int count, float epsilon, float* out);
  void (*rope)(float* head, const float* angles, int rotated, RopePairs pairs);
  void (*add)(const float* left, const float* right, int count, float* out);
  void (*scale)(const float* in, float factor, int count, float* out);
  // sum += in * factor
  void (*add_scaled)(const float* in, float factor, int count, float* sum);
  // `values` may be null.
  void (*activate)(Activation activation, const float* gate, const float* values, int count, float* out);
  void (*softmax)(const float* in, int count, float* out);

  RecurrentKernels recurrent;
  SparseKernels sparse;
  StreamKernels streams;

  // These write as many CrossedInputs behind a row's InputBlocks. A table that has them needs that done for a task of
  // more than one token.
  void (*cross_32)(InputBlock<32>* row, int blocks);
  void (*cross_256)(InputBlock<256>* row, int blocks);
};

}  // namespace benthic::cpu
