#pragma once

#include <array>
#include <compare>
#include <map>
#include <string_view>

#include "compute/vulkan/device.h"

namespace benthic::vulkan {

// A shader, with its specialisation constants in the order of their ids.
struct Kernel {
  std::string_view shader;
  std::array<int32_t, 7> constants{};

  auto operator<=>(const Kernel&) const = default;
};

// The size of shaders/dispatch.glsl's push constants, which every device has.
inline constexpr uint32_t kPushBytes = 128;

// Has the driver compile each kernel when it is first needed.
class Pipelines {
 public:
  explicit Pipelines(Device& device);
  Pipelines(const Pipelines&) = delete;
  Pipelines& operator=(const Pipelines&) = delete;
  ~Pipelines();

  VkPipelineLayout layout() const { return layout_; }
  VkPipeline find(const Kernel& kernel);

 private:
  VkPipeline compile(const Kernel& kernel);

  Device& device_;
  VkPipelineLayout layout_ = VK_NULL_HANDLE;
  std::map<Kernel, VkPipeline> pipelines_;
};

}  // namespace benthic::vulkan
