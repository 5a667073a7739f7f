#include "package/memory_plan.h"

#include <gtest/gtest.h>

#include <random>

#include "support/errors.h"

namespace benthic {
namespace {

constexpr uint64_t kMiB = 1 << 20;

// 4,000 MiB of weights, and 16 MiB for each page of 128 tokens.
Footprint example(int trained_context = 32768) {
  return {4000 * kMiB, 10 * kMiB, trained_context, [](int tokens) { return tokens * kMiB / 8; }};
}

TEST(MemoryPlan, WithRoomTheModelIsPackedAndHasItsWholeContext) {
  const MemoryPlan plan = plan_memory(example(), 16000 * kMiB, 0, {});
  EXPECT_EQ(plan.placement, Placement::packed);
  EXPECT_EQ(plan.context, 32768);
  EXPECT_EQ(plan.context_bytes, 4096 * kMiB);
}

TEST(MemoryPlan, TheContextShrinksBeforePackingIsGivenUp) {
  // 2,000 MiB are left beside the weights and the program; four fifths of them hold 100 pages.
  const MemoryPlan plan = plan_memory(example(), 6150 * kMiB, 0, {});
  EXPECT_EQ(plan.placement, Placement::packed);
  EXPECT_EQ(plan.context, 12800);
}

TEST(MemoryPlan, WeightsThatDoNotFitAreMapped) {
  const MemoryPlan plan = plan_memory(example(), 3000 * kMiB, 0, {});
  EXPECT_EQ(plan.placement, Placement::mapped);
  EXPECT_EQ(plan.context, 8192);
  EXPECT_EQ(plan_memory(example(), 6150 * kMiB, 32768, {}).placement, Placement::mapped);
}

TEST(MemoryPlan, AGivenContextIsRoundedUpAndMayPassTheTrainedOne) {
  EXPECT_EQ(plan_memory(example(), 16000 * kMiB, 1, {}).context, 128);
  EXPECT_EQ(plan_memory(example(), 16000 * kMiB, 40000, {}).context, 40064);
}

TEST(MemoryPlan, ARefusalNamesWhatWouldFit) {
  EXPECT_EQ(error_of([] { plan_memory(example(), 1184 * kMiB, 16384, {}); }),
            "a context of 16384 tokens needs 2.0 GiB, beside 160.0 MiB for the weights and the program, but only "
            "1.2 GiB of memory is free; use -c 8192 or less, or 8-bit keys and values (-ctk q8_0 -ctv q8_0)");
  EXPECT_TRUE(
      error_of([] { plan_memory(example(), 3000 * kMiB, 0, Placement::packed); }).ends_with("--placement packed"));
  EXPECT_TRUE(error_of([] { plan_memory(example(), 100 * kMiB, 0, {}); }).ends_with("a smaller model"));
  Footprint rearranged = example();
  rearranged.mapped_bytes = 3800 * kMiB;
  EXPECT_TRUE(error_of([&] { plan_memory(rearranged, 3000 * kMiB, 0, {}); }).ends_with("`benthic quantize`"));
  EXPECT_TRUE(error_of([&] { plan_memory(rearranged, 100 * kMiB, 0, {}); }).ends_with("a smaller model"));
}

TEST(MemoryPlan, NoPlanExceedsTheMemoryAndNothingThatFitsIsRefused) {
  std::mt19937 random(11);
  for (int round = 0; round < 3000; ++round) {
    const Footprint footprint = example(1 + static_cast<int>(random() % 100000));
    const uint64_t memory = random() % 12000 * kMiB;
    const int context = round % 2 == 0 ? 0 : 128 * (1 + static_cast<int>(random() % 800));
    if (160 * kMiB + std::max(context, 128) * kMiB / 8 > memory) {
      ASSERT_THROW(plan_memory(footprint, memory, context, {}), Error);
      continue;
    }
    const MemoryPlan plan = plan_memory(footprint, memory, context, {});
    ASSERT_LE(plan.weight_bytes + plan.state_budget + 150 * kMiB, memory);
    ASSERT_LE(plan.context * kMiB / 8, plan.state_budget);
    ASSERT_GE(plan.context, std::max(context, 128));
    ASSERT_LT(plan.context, (context > 0 ? context : footprint.trained_context) + 128);
  }
}

}  // namespace
}  // namespace benthic
