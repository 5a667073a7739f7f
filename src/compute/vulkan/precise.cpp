#include <algorithm>

#include "compute/vulkan/shaders.h"

namespace benthic::vulkan {

std::vector<uint32_t> Shader::spirv() const {
  // Numbers from the specifications of SPIR-V and GLSL.std.450, the only extended set that these shaders import.
  constexpr size_t kHeaderWords = 5;
  constexpr uint32_t kOpExtInst = 12;
  constexpr uint32_t kOpDecorate = 71;
  constexpr uint32_t kNoContraction = 42;
  constexpr uint32_t kFma = 50;

  std::vector<uint32_t> decorations;
  size_t first_decoration = compiled.size();
  for (size_t at = kHeaderWords; at < compiled.size(); at += compiled[at] >> 16) {
    const uint32_t opcode = compiled[at] & 0xffff;
    if (opcode == kOpDecorate) first_decoration = std::min(first_decoration, at);
    if (opcode != kOpExtInst || compiled[at + 4] != kFma) continue;
    decorations.insert(decorations.end(), {3 << 16 | kOpDecorate, compiled[at + 2], kNoContraction});
  }
  std::vector<uint32_t> words(compiled.begin(), compiled.end());
  words.insert(words.begin() + static_cast<ptrdiff_t>(first_decoration), decorations.begin(), decorations.end());
  return words;
}

}  // namespace benthic::vulkan
