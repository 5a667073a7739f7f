#include <algorithm>

#include "compute/vulkan/shaders.h"

namespace benthic::vulkan {

std::vector<uint32_t> Shader::spirv(bool keep_subnormal_halves) const {
  // Numbers from the specifications of SPIR-V and GLSL.std.450, the only extended set that these shaders import.
  constexpr size_t kHeaderWords = 5;
  constexpr uint32_t kOpExtInst = 12;
  constexpr uint32_t kOpExecutionMode = 16;
  constexpr uint32_t kOpCapability = 17;
  constexpr uint32_t kOpDecorate = 71;
  constexpr uint32_t kNoContraction = 42;
  constexpr uint32_t kFma = 50;
  constexpr uint32_t kDenormPreserveMode = 4459;
  constexpr uint32_t kDenormPreserveCapability = 4464;

  std::vector<uint32_t> decorations;
  size_t first_decoration = compiled.size();
  size_t workgroup_mode = 0;  // the one execution mode that glslc writes
  for (size_t at = kHeaderWords; at < compiled.size(); at += compiled[at] >> 16) {
    const uint32_t opcode = compiled[at] & 0xffff;
    if (opcode == kOpExecutionMode) workgroup_mode = at;
    if (opcode == kOpDecorate) first_decoration = std::min(first_decoration, at);
    if (opcode != kOpExtInst || compiled[at + 4] != kFma) continue;
    decorations.insert(decorations.end(), {3 << 16 | kOpDecorate, compiled[at + 2], kNoContraction});
  }
  std::vector<uint32_t> words(compiled.begin(), compiled.end());
  words.insert(words.begin() + static_cast<ptrdiff_t>(first_decoration), decorations.begin(), decorations.end());
  if (keep_subnormal_halves) {
    const uint32_t entry_point = compiled[workgroup_mode + 1];
    words.insert(words.begin() + static_cast<ptrdiff_t>(workgroup_mode),
                 {4 << 16 | kOpExecutionMode, entry_point, kDenormPreserveMode, 16});
    words.insert(words.begin() + kHeaderWords, {2 << 16 | kOpCapability, kDenormPreserveCapability});
  }
  return words;
}

}  // namespace benthic::vulkan
