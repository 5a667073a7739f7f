#include "package/memory_plan.h"

#include <gtest/gtest.h>

#include <random>

#include "package/device_plan.h"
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

// Ten layers of 100 MiB, a head of 116, and 1 MiB of state for each layer and page. With the slack, and the 640 MiB of
// a useful context, that is 2,140 MiB without the experts.
DeviceFootprint layered(uint64_t expert_bytes) {
  DeviceFootprint footprint{.head = {116 * kMiB, 116 * kMiB}, .trained_context = 32768};
  footprint.layers.assign(10, {{expert_bytes, expert_bytes}, {100 * kMiB, 100 * kMiB}});
  PageGroup& group = footprint.layout.groups.emplace_back(PageGroup{.page_bytes = 10 * kMiB});
  for (int layer = 0; layer < 10; ++layer) group.parts.push_back({layer, layer * kMiB});
  footprint.state_bytes = [](int tokens) { return tokens * 10 * kMiB / 128; };
  return footprint;
}

// The flags that give the same placement.
std::string placed(const DeviceFootprint& footprint, uint64_t free_mebibytes, const DeviceOptions& options = {},
                   int context = 0) {
  const auto plan = plan_devices(footprint, 64000 * kMiB, {free_mebibytes * kMiB}, options, context, {});
  return plan ? flags_for(plan->offload->split, 10) : "cpu";
}

TEST(DevicePlan, ExpertsLeaveTheDeviceBeforeLayersDo) {
  const DeviceFootprint mixture = layered(500 * kMiB);
  EXPECT_EQ(placed(mixture, 7140), "-ngl 11");
  EXPECT_EQ(placed(mixture, 7139), "-ngl 11 -ncmoe 1");
  EXPECT_EQ(placed(mixture, 2140), "-ngl 11 -ncmoe 10");
  EXPECT_EQ(placed(mixture, 2139), "-ngl 10 -ncmoe 10");
  // A layer takes its 64 MiB of state along.
  EXPECT_EQ(placed(layered(0), 2141 - 3 * 164), "-ngl 8");
  EXPECT_EQ(placed(layered(0), 500), "-ngl 1");
  EXPECT_EQ(placed(layered(0), 499), "cpu");
  EXPECT_EQ(placed(mixture, 7140, {}, 16384), "-ngl 11 -ncmoe 2");
}

TEST(DevicePlan, FlagsAreObeyedOrRefusedWithWhatWouldFit) {
  const DeviceFootprint mixture = layered(500 * kMiB);
  EXPECT_EQ(placed(mixture, 9000, {.gpu_layers = 99}), "-ngl 11");
  EXPECT_EQ(placed(mixture, 9000, {.gpu_layers = 4}), "-ngl 4");
  EXPECT_EQ(placed(mixture, 9000, {.gpu_layers = 0}), "cpu");
  EXPECT_EQ(placed(mixture, 9000, {.cpu_expert_layers = kAllLayers}), "-ngl 11 -ncmoe 10");
  EXPECT_EQ(placed(mixture, 6000, {.cpu_expert_layers = 0}), "-ngl 9");
  EXPECT_EQ(placed(layered(0), 9000, {.gpu_layers = kAllLayers, .cpu_expert_layers = 5}), "-ngl 11");
  EXPECT_EQ(error_of([&] { placed(mixture, 4096, {.gpu_layers = 99}); }),
            "-ngl 11 and a context of 128 tokens need 6.4 GiB on the device, but only 4.0 GiB is free; leave out -ngl, "
            "or use -ngl 11 -ncmoe 7");
}

TEST(DevicePlan, ALargeCompanionGivesWayToTheModel) {
  DeviceFootprint footprint = layered(0);
  footprint.draft = {200 * kMiB, 200 * kMiB};
  footprint.encoder = {900 * kMiB, 900 * kMiB};
  const auto offload = [&](uint64_t free) {
    return *plan_devices(footprint, 64000 * kMiB, {free}, {}, 0, {})->offload;
  };
  EXPECT_TRUE(offload(3240 * kMiB).has_encoder);
  EXPECT_FALSE(offload(3239 * kMiB).has_encoder);
  EXPECT_TRUE(offload(3239 * kMiB).has_draft);
  EXPECT_FALSE(offload(3239 * kMiB).is_forced);
  EXPECT_TRUE(offload(2339 * kMiB).is_forced);
}

TEST(DevicePlan, ExpertsThatTheHostCannotPackAreMapped) {
  const MemoryPlan beside = *plan_devices(layered(500 * kMiB), 4000 * kMiB, {2140 * kMiB}, {}, 0, {});
  EXPECT_EQ(beside.placement, Placement::mapped);
  EXPECT_EQ(beside.context, 8192);
  // An integrated GPU claims all the host's memory, and is given half.
  const MemoryPlan shared = *plan_devices(layered(500 * kMiB), 6000 * kMiB, {6000 * kMiB, true}, {}, 0, {});
  EXPECT_EQ(flags_for(shared.offload->split, 10), "-ngl 11 -ncmoe 9");
  EXPECT_EQ(shared.placement, Placement::mapped);
}

TEST(DevicePlan, NoPlanExceedsEitherMemory) {
  std::mt19937 random(5);
  int split_plans = 0;
  for (int round = 0; round < 2000; ++round) {
    const uint64_t experts = random() % 2 * 500 * kMiB;
    const uint64_t memory = (2000 + random() % 12000) * kMiB;
    const DeviceMemory device{random() % 9000 * kMiB, random() % 2 == 0};
    const int context = 1024 * static_cast<int>(random() % 3);
    const std::optional<MemoryPlan> plan = plan_devices(layered(experts), memory, device, {}, context, {});
    if (!plan) continue;
    const auto [layers, expert_layers] = plan->offload->split;
    split_plans += layers > 0;
    const uint64_t left = 100 * kMiB * layers + experts * expert_layers;
    const uint64_t on_device = 1500 * kMiB + 10 * experts - left + plan->state_budget * (10 - layers) / 10;
    const uint64_t on_host = (plan->placement == Placement::packed ? left : 0) + plan->state_budget * layers / 10;
    // Shares are rounded up to whole bytes.
    ASSERT_LE(on_device, device.free_bytes + 16);
    ASSERT_LE(on_host + (device.is_shared ? on_device : 0) + 150 * kMiB, memory + 16);
    ASSERT_LE(plan->context * 10 * kMiB / 128, plan->state_budget);
    ASSERT_GE(plan->context, context > 0 ? context : 8192);
  }
  EXPECT_GT(split_plans, 200);
}

TEST(Devices, AutoTakesTheBestRealGpu) {
  using Kind = VulkanDevice::Kind;
  VulkanDevices found{.why_none = "no driver"};
  const auto chosen = [&](std::string_view name) { return choose_device(parse_device_name(name), found).value_or(-1); };
  EXPECT_EQ(chosen("auto"), -1);
  EXPECT_EQ(error_of([&] { chosen("vulkan"); }), "there is no Vulkan device (no driver); use --device cpu");
  found.devices.push_back({.kind = Kind::software, .memory_bytes = 99});
  EXPECT_EQ(chosen("auto"), -1);
  EXPECT_EQ(chosen("vulkan"), 0);
  found.devices.push_back({.kind = Kind::integrated, .memory_bytes = 64});
  EXPECT_EQ(chosen("auto"), 1);
  found.devices.push_back({.kind = Kind::discrete, .memory_bytes = 8, .free_bytes = 8});
  found.devices.push_back({.kind = Kind::discrete, .memory_bytes = 16, .free_bytes = 1});
  found.devices.push_back({.name = "Old", .kind = Kind::discrete, .memory_bytes = 24, .lacks = "Vulkan 1.2"});
  EXPECT_EQ(chosen("auto"), 3);
  EXPECT_EQ(chosen("vulkan"), 3);
  EXPECT_EQ(chosen("vulkan:0"), 0);
  EXPECT_EQ(chosen("Vulkan2"), 2);
  EXPECT_EQ(chosen("none"), -1);
  EXPECT_TRUE(error_of([&] { chosen("vulkan:4"); }).starts_with("vulkan:4 (Old) lacks Vulkan 1.2"));
  EXPECT_TRUE(error_of([&] { chosen("vulkan:5"); }).starts_with("there is no device vulkan:5"));
  for (const char* name : {"", "gpu", "vulkan:", "vulkan:-1", "vulkan:1x", "vulkan:99999999999"}) {
    EXPECT_TRUE(error_of([&] { chosen(name); }).starts_with("a device is auto")) << name;
  }
}

}  // namespace
}  // namespace benthic
