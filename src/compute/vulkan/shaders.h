#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace benthic::vulkan {

struct Shader {
  // What a driver gets. glslc marks the operators of a `precise` expression but not its fma() calls, which a driver
  // could then fuse in one kernel and split in another. This marks them. And a driver may read a subnormal
  // 16-bit float, such as a block's scale, as zero. Where it can be told not to, this tells it.
  std::vector<uint32_t> spirv(bool keep_subnormal_halves) const;

  std::string_view name;  // of its file in shaders/, without ".comp"
  std::span<const uint32_t> compiled;
};

// The build writes this function, from what glslc makes of each file.
std::span<const Shader> all_shaders();

}  // namespace benthic::vulkan
