#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace benthic::vulkan {

struct Shader {
  std::string_view name;  // of its file in shaders/, without ".comp"
  std::span<const uint32_t> spirv;
};

// The build writes this function, from what glslc makes of each file.
std::span<const Shader> all_shaders();

}  // namespace benthic::vulkan
