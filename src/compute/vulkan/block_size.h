#pragma once

#include <algorithm>
#include <cstddef>

namespace benthic::vulkan {

// The further allocations of the same size that are to be expected.
enum class Alike { few, many };

// The size of a heap's new block, whose first allocation has `bytes`. Pages fill their blocks exactly, because the
// memory plan counts nothing for what would be left at the end of each.
inline size_t block_size_for(size_t bytes, Alike alike, size_t usual) {
  if (alike == Alike::many) return std::max<size_t>(usual / bytes, 1) * bytes;
  return bytes > usual / 8 ? bytes : usual;
}

}  // namespace benthic::vulkan
