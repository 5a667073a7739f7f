#include "compute/vulkan/block_size.h"

#include <gtest/gtest.h>

namespace benthic::vulkan {
namespace {

constexpr size_t kMebibyte = 1 << 20;
constexpr size_t kUsual = 128 * kMebibyte;

TEST(VulkanBlocks, PagesOfAnySizeLeaveNothingOver) {
  EXPECT_EQ(block_size_for(12 * kMebibyte, Alike::many, kUsual), 120 * kMebibyte);
  for (size_t page = 256; page < 4 * kUsual; page = page * 3 + 256) {
    const size_t block = block_size_for(page, Alike::many, kUsual);
    EXPECT_EQ(block % page, 0U) << page;
    EXPECT_GT(block, kUsual / 2) << page;
  }
}

TEST(VulkanBlocks, SmallAllocationsShareABlockAndLargeOnesHaveTheirOwn) {
  EXPECT_EQ(block_size_for(12 * kMebibyte, Alike::few, kUsual), kUsual);
  EXPECT_EQ(block_size_for(17 * kMebibyte, Alike::few, kUsual), 17 * kMebibyte);
}

}  // namespace
}  // namespace benthic::vulkan
