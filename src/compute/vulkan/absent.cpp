// Stands in for the back end in a build without Vulkan's headers or glslc.

#include "base/error.h"
#include "compute/vulkan/shaders.h"
#include "compute/vulkan/vulkan_backend.h"

namespace benthic {

std::span<const vulkan::Shader> vulkan::all_shaders() { return {}; }

VulkanDevices list_vulkan_devices() { return {.why_none = "this build of benthic has no Vulkan back end"}; }

std::unique_ptr<Backend> make_vulkan_backend(const VulkanOptions& /*options*/) {
  fail(ErrorKind::unsupported, "{}; install Vulkan's headers and glslc, and build it again",
       list_vulkan_devices().why_none);
}

}  // namespace benthic
