#include "compute/vulkan/pages.h"

#include <algorithm>

#include "compute/kv_shapes.h"

namespace benthic::vulkan {

size_t page_bytes(const KvShape& shape) {
  check_kv_shape(shape);
  const size_t bytes_of_16 = shape.type == KvType::f16 ? 32 : 17;
  const size_t token_bytes = 2 * bytes_of_16 * shape.heads * shape.head_size / 16;
  const size_t index_bytes = sizeof(uint16_t) * round_up(shape.index_size, 8);
  return kPageTokens * token_bytes + kPageTokens / kSparseBlockTokens * index_bytes;
}

DevicePages pages_of(Context& context, const KvStore& store, size_t run) {
  return {context.page_tables(store)[run], static_cast<int32_t>(store.offset), store.shape.heads};
}

Kernel page_kernel(std::string_view shader, const KvShape& shape, int32_t third, int32_t fourth, int32_t fifth) {
  return {shader, {shape.head_size, shape.type == KvType::q8_0, third, fourth, fifth}};
}

DeviceRows as_stored(Context& context, const KvShape& shape, const Rows& rows) {
  if (shape.type == KvType::f16 || shape.block_tokens > 0) return context.rows_of(rows);
  const struct {
    DeviceRows values, result;
    int32_t count, size;
  } arguments{context.rows_of(rows), context.rows_for_op(rows.count, rows.width), rows.count,
              std::min(shape.head_size & -shape.head_size, 128)};
  context.commands.dispatch({"mix_channels"}, groups_for(rows.count, rows.width, 128), arguments);
  return arguments.result;
}

void store_kv(Context& context, const Rows& keys, const Rows& values, const KvStore& store) {
  const DeviceRows stored_keys = as_stored(context, store.shape, keys);
  const Commands::Together together(context.commands);
  for (size_t index = 0; index < context.runs().size(); ++index) {
    const CurrentRun& run = context.runs()[index];
    const struct {
      DeviceRows keys, values;
      DevicePages pages;
      int32_t start, count;
    } arguments{stored_keys.from(run.first_row), context.rows_of(values).from(run.first_row),
                pages_of(context, store, index), run.start, run.count};
    context.commands.dispatch(page_kernel("store_kv", store.shape), groups_for(run.count, keys.width / 8, 64),
                              arguments);
  }
}

void fill_random(Context& context, const KvStore& store, std::span<const int32_t> pages, uint64_t seed) {
  // Keys and values from a half to two, or scales from 1/128 to 1/32.
  const int32_t exponent = store.shape.type == KvType::f16 ? 0x3800 : 0x2000;
  const struct {
    Address table;
    int32_t offset, quads, exponent;
    uint32_t seed;
  } arguments{context.page_table(store, pages), static_cast<int32_t>(store.offset),
              static_cast<int32_t>(page_bytes(store.shape) / 16), exponent, static_cast<uint32_t>(mix_bits(seed))};
  context.commands.dispatch({"fill_pages"}, pages.size() * divide_up(arguments.quads, 128), arguments);
}

}  // namespace benthic::vulkan
