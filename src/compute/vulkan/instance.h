#pragma once

// The Vulkan loader is opened at run time, so that benthic starts without one.

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <string>
#include <string_view>
#include <vector>

namespace benthic::vulkan {

// clang-format off
#define BENTHIC_VULKAN_FUNCTIONS(F)                                                                                    \
  F(DestroyInstance) F(EnumeratePhysicalDevices) F(EnumerateDeviceExtensionProperties)                                 \
  F(GetPhysicalDeviceProperties2) F(GetPhysicalDeviceFeatures2) F(GetPhysicalDeviceMemoryProperties2)                  \
  F(GetPhysicalDeviceProperties) F(GetPhysicalDeviceQueueFamilyProperties)                                             \
  F(CreateDevice) F(DestroyDevice) F(GetDeviceQueue)                                                                   \
  F(CreateBuffer) F(DestroyBuffer) F(GetBufferMemoryRequirements) F(BindBufferMemory) F(GetBufferDeviceAddress)        \
  F(AllocateMemory) F(FreeMemory) F(MapMemory)                                                                         \
  F(CreateShaderModule) F(DestroyShaderModule) F(CreatePipelineLayout) F(DestroyPipelineLayout)                        \
  F(CreateComputePipelines) F(DestroyPipeline)                                                                         \
  F(CreateCommandPool) F(DestroyCommandPool) F(ResetCommandPool) F(AllocateCommandBuffers)                             \
  F(BeginCommandBuffer) F(EndCommandBuffer) F(QueueSubmit) F(QueueWaitIdle)                                            \
  F(CmdBindPipeline) F(CmdPushConstants) F(CmdDispatch) F(CmdCopyBuffer) F(CmdFillBuffer) F(CmdPipelineBarrier)        \
  F(CreateQueryPool) F(DestroyQueryPool) F(GetQueryPoolResults) F(CmdResetQueryPool) F(CmdWriteTimestamp)
// clang-format on

class Instance {
 public:
  // Throws if there is no loader or no driver.
  Instance();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  std::vector<VkPhysicalDevice> physical_devices() const;

#define BENTHIC_DECLARE(name) PFN_vk##name name = nullptr;
  BENTHIC_VULKAN_FUNCTIONS(BENTHIC_DECLARE)
#undef BENTHIC_DECLARE

 private:
  VkInstance instance_ = VK_NULL_HANDLE;
};

// Such as "VK_ERROR_DEVICE_LOST".
std::string result_name(VkResult result);

}  // namespace benthic::vulkan
