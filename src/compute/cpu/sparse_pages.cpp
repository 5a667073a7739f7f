#include "compute/cpu/sparse_pages.h"

#include <cstring>

#include "base/half.h"
#include "compute/kv_shapes.h"

namespace benthic::cpu {
namespace {

constexpr int kPanelBlocks = 16;

size_t index_bytes(const KvShape& shape) { return sizeof(uint16_t) * kPageBlocks * shape.index_size; }

void pool_block(const Context& context, const IndexKeys& op, const History& history, int row, float* key) {
  const KernelTable& kernels = context.kernels;
  const int size = history.width;
  std::copy_n(row_before(context.step, op.raw_keys, history, row, kBlockTokens - 1), size, key);
  for (int back = kBlockTokens - 2; back >= 0; --back) {
    kernels.add(key, row_before(context.step, op.raw_keys, history, row, back), size, key);
  }
  kernels.scale(key, 1.0F / kBlockTokens, size, key);
  kernels.rms_norm(key, row_of(op.norm_weight, 0), size, op.epsilon, key);
  kernels.rope(key, row_of(op.angles, row), op.angles.width, RopePairs::halves);
}

}  // namespace

size_t sparse_page_bytes(const KvShape& shape) {
  static_assert(kBlockTokens == kSparseBlockTokens);
  return shape.heads * kPageBlocks * block_bytes(shape) + index_bytes(shape);
}

void store_sparse_kv(Context& context, const Rows& keys, const Rows& values, const KvStore& store) {
  const Step& step = context.step;
  const KvShape& shape = store.shape;
  context.for_rows(keys.count, 2 * keys.width, [&](int row) {
    const int index = step.index_of(row);
    const int32_t* pages = step.pages(step.run_of(row), store.group);
    for (int head = 0; head < shape.heads; ++head) {
      context.kernels.sparse.store_kv(shape.type, shape.head_size, row_of(keys, row) + head * shape.head_size,
                                      row_of(values, row) + head * shape.head_size, index % kBlockTokens,
                                      block_of(store, pages, head, index / kBlockTokens));
    }
  });
}

// On one thread: it is little work, and sixteen blocks share every cache line that it writes.
void store_index_keys(Context& context, Recurrence& recurrence, const IndexKeys& op) {
  const Step& step = context.step;
  const int size = op.store.shape.index_size;
  const History history{op.history, kBlockTokens - 1, size};
  float* key = context.thread_scratch[0].take<float>(size);
  for (int row = 0; row < op.raw_keys.count; ++row) {
    const int index = step.index_of(row);
    if ((index + 1) % kBlockTokens != 0) continue;
    pool_block(context, op, history, row, key);
    const int32_t page = step.pages(step.run_of(row), op.store.group)[index / kPageTokens];
    const int block = index % kPageTokens / kBlockTokens;
    auto* panel =
        reinterpret_cast<uint16_t*>(index_keys_of(op.store, page)) + block / kPanelBlocks * kPanelBlocks * size;
    for (int channel = 0; channel < size; ++channel) {
      panel[channel * kPanelBlocks + block % kPanelBlocks] = float_to_half(key[channel]);
    }
  }
  recurrence.remember(op.raw_keys, history);
}

// The index keys all differ, so that the chosen blocks scatter. What is in a block changes no time, so one serves for
// all.
void fill_sparse_randomly(Context& context, const KvStore& store, std::span<const int32_t> pages, uint64_t seed) {
  const KvShape& shape = store.shape;
  std::vector<float> values(size_t{2} * shape.head_size);
  std::vector<std::byte> block(block_bytes(shape));
  for (int place = 0; place < kBlockTokens; ++place) {
    for (float& value : values) value = static_cast<float>(mix_bits(++seed) >> 40) * 0x1p-23F - 1;
    context.kernels.sparse.store_kv(shape.type, shape.head_size, values.data(), &values[shape.head_size], place,
                                    block.data());
  }
  context.pool.run(static_cast<int>(pages.size()), [&](int index, int /*thread*/) {
    std::byte* to = page_of(store, pages[index]);
    for (int copy = 0; copy < shape.heads * kPageBlocks; ++copy) to = std::ranges::copy(block, to).out;
    uint64_t counter = mix_bits(seed + pages[index]);
    for (size_t at = 0; at < index_bytes(shape); at += sizeof(uint64_t)) {
      // Four 16-bit floats of either sign, from a half to two.
      const uint64_t halves = (mix_bits(++counter) & 0x87ff87ff87ff87ff) | 0x3800380038003800;
      std::memcpy(to + at, &halves, sizeof halves);
    }
  });
}

}  // namespace benthic::cpu
