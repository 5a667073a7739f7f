#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "compute/rows.h"

// How ops are told where a sequence's keys, values and recurrent state are.

namespace benthic {

// Tokens in a page. It is also the span of keys that attention computes in one piece, so it is part of the numerics.
inline constexpr int kPageTokens = 128;

enum class KvType : uint8_t { f16, q8_0 };

// What one attention layer keeps per token.
struct KvShape {
  int heads = 0;
  int head_size = 0;
  KvType type = KvType::f16;
  // Sparse layers only: each block of `block_tokens` tokens also keeps one index key of `index_size` values.
  int block_tokens = 0;
  int index_size = 0;
};

// One layer's part of every page in a pool: page p has it at byte p * page_bytes + offset.
struct KvStore {
  Buffer* pool = nullptr;
  size_t page_bytes = 0;
  size_t offset = 0;
  int group = 0;  // which of a run's page tables applies
  KvShape shape;
};

// One layer's part of every slot of recurrent state: slot s has it at byte s * slot_bytes + offset.
// All zeros is the state before the first token.
struct StateStore {
  Buffer* pool = nullptr;
  size_t slot_bytes = 0;
  size_t offset = 0;
};

// Consecutive tokens of one sequence. The runs of a step take consecutive rows, in order.
struct Run {
  int start = 0;  // the index in its sequence of the first token
  int count = 0;
  // For each group, the page that holds token i is pages[group][i / kPageTokens]. Entries for pages that lie wholly
  // behind a group's window are never read. The pages that the run writes belong to it alone.
  std::span<const std::span<const int32_t>> pages;
  int slot = 0;  // of recurrent state
  // The run leaves recurrent state as it was, until Backend::commit says how many of its tokens count.
  bool tentative = false;
};

}  // namespace benthic
