#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "formats/metadata.h"

namespace benthic {

// Qwen3-VL's vision encoder, as a projector's keys describe it.
struct VisionSettings {
  int layers = 0;
  int hidden = 0;
  int heads = 0;
  int feed_forward = 0;
  int patch = 0;          // pixels on a side
  int merge = 0;          // patches on a side of a token
  int position_grid = 0;  // learned positions on a side
  int text_hidden = 0;    // the language model's hidden size
  float epsilon = 0;
  std::vector<int> taps;        // the layers whose output goes to deepstack
  std::array<float, 3> mean{};  // of red, green and blue, as values from 0 to 1
  std::array<float, 3> deviation{};
  int64_t least_area = 0;  // in pixels, to which an image is resized
  int64_t most_area = 0;

  int head_size() const { return hidden / heads; }
  int token_pixels() const { return patch * merge; }
  int token_patches() const { return merge * merge; }
  int output_width() const { return text_hidden * (1 + static_cast<int>(taps.size())); }
};

// Throws if the file is no projector, or one of another kind.
VisionSettings read_vision_settings(const Metadata& projector);

}  // namespace benthic
