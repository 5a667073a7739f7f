#pragma once

// Keys and values in their pages. shaders/pages.glsl has the layout.

#include "compute/vulkan/context.h"

namespace benthic::vulkan {

// The `Pages` of shaders/pages.glsl.
struct DevicePages {
  Address table;
  int32_t offset;
  int32_t heads;
};

// Throws if the shape is not supported.
size_t page_bytes(const KvShape& shape);

// Of the step's run with this index.
DevicePages pages_of(Context& context, const KvStore& store, size_t run);

// A kernel whose shader includes pages.glsl, with its further constants.
Kernel page_kernel(std::string_view shader, const KvShape& shape, int32_t third = 0, int32_t fourth = 0,
                   int32_t fifth = 0);

// Keys or queries, rotated as the layer's stored keys are. Only dense 8-bit layers rotate them.
DeviceRows as_stored(Context& context, const KvShape& shape, const Rows& rows);

void store_kv(Context& context, const Rows& keys, const Rows& values, const KvStore& store);
void fill_random(Context& context, const KvStore& store, std::span<const int32_t> pages, uint64_t seed);

}  // namespace benthic::vulkan
