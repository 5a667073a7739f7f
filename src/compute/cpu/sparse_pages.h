#pragma once

// The pages of layers with sparse attention. hybrid_kernels.h gives their layout.

#include "compute/cpu/context.h"
#include "compute/cpu/recurrence.h"

namespace benthic::cpu {

inline bool is_sparse(const KvShape& shape) { return shape.block_tokens != 0; }

// One KV head of one block.
inline size_t block_bytes(const KvShape& shape) {
  return shape.head_size / kGroupChannels * (shape.type == KvType::f16 ? kHalfGroupBytes : kByteGroupBytes);
}

// `block` counts from the start of the sequence whose pages these are.
inline std::byte* block_of(const KvStore& store, const int32_t* pages, int head, int block) {
  return page_of(store, pages[block / kPageBlocks]) +
         (head * kPageBlocks + block % kPageBlocks) * block_bytes(store.shape);
}

inline std::byte* index_keys_of(const KvStore& store, int32_t page) {
  return page_of(store, page) + store.shape.heads * kPageBlocks * block_bytes(store.shape);
}

size_t sparse_page_bytes(const KvShape& shape);
void store_sparse_kv(Context& context, const Rows& keys, const Rows& values, const KvStore& store);
void store_index_keys(Context& context, Recurrence& recurrence, const IndexKeys& op);
void fill_sparse_randomly(Context& context, const KvStore& store, std::span<const int32_t> pages, uint64_t seed);

}  // namespace benthic::cpu
