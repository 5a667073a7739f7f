#include "compute/vulkan/pipelines.h"

#include <algorithm>

#include "base/error.h"
#include "compute/vulkan/shaders.h"

namespace benthic::vulkan {

Pipelines::Pipelines(Device& device) : device_(device) {
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushBytes};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  device.check(device.vk.CreatePipelineLayout(device.handle, &info, nullptr, &layout_), "starting");
}

Pipelines::~Pipelines() {
  for (const auto& [kernel, pipeline] : pipelines_) device_.vk.DestroyPipeline(device_.handle, pipeline, nullptr);
  device_.vk.DestroyPipelineLayout(device_.handle, layout_, nullptr);
}

VkPipeline Pipelines::find(const Kernel& kernel) {
  const auto known = pipelines_.find(kernel);
  return known != pipelines_.end() ? known->second : pipelines_.emplace(kernel, compile(kernel)).first->second;
}

VkPipeline Pipelines::compile(const Kernel& kernel) {
  const auto shader = std::ranges::find(all_shaders(), kernel.shader, &Shader::name);
  BENTHIC_CHECK(shader != all_shaders().end());
  const std::string doing = fmt::format("compiling the shader {}", kernel.shader);
  const std::vector<uint32_t> spirv = shader->spirv(device_.facts.can_keep_subnormal_halves);
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = sizeof(uint32_t) * spirv.size(),
                                      .pCode = spirv.data()};
  VkShaderModule shader_module = VK_NULL_HANDLE;
  device_.check(device_.vk.CreateShaderModule(device_.handle, &code, nullptr, &shader_module), doing);

  std::array<VkSpecializationMapEntry, std::tuple_size_v<decltype(kernel.constants)>> entries{};
  for (uint32_t id = 0; id < entries.size(); ++id) entries[id] = {id, id * 4, 4};
  const VkSpecializationInfo constants{entries.size(), entries.data(), sizeof kernel.constants, &kernel.constants};
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                   .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                   .module = shader_module,
                                                   .pName = "main",
                                                   .pSpecializationInfo = &constants},
                                         .layout = layout_};
  VkPipeline pipeline = VK_NULL_HANDLE;
  const VkResult result =
      device_.vk.CreateComputePipelines(device_.handle, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline);
  device_.vk.DestroyShaderModule(device_.handle, shader_module, nullptr);
  device_.check(result, doing);
  return pipeline;
}

}  // namespace benthic::vulkan
