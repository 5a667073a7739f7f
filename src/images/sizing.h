#pragma once

#include <cstdint>

#include "images/pixels.h"

namespace benthic {

// The sizes at which a model sees images.
struct ImageSizing {
  int token_pixels = 0;  // the side of the square that becomes one token
  int64_t least_area = 0;
  int64_t most_area = 0;

  // The nearest size of whole tokens within the areas, with about the same proportions, as transformers chooses it.
  // Where that would overshoot the largest area, the longer side gives way.
  PixelSize fit(PixelSize size) const;
};

}  // namespace benthic
