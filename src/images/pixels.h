#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace benthic {

struct PixelSize {
  int width = 0;
  int height = 0;

  size_t area() const { return static_cast<size_t>(width) * height; }
  bool operator==(const PixelSize&) const = default;
};

struct Pixels {
  PixelSize size;
  std::vector<uint8_t> rgb;  // [height, width, 3]
};

// `rgba` is [height, width, 4], not premultiplied.
Pixels over_white(PixelSize size, std::span<const uint8_t> rgba);

// These take EXIF's orientation, from 1 (already upright) to 8.
PixelSize upright_size(PixelSize size, int orientation);
Pixels upright(Pixels pixels, int orientation);

// Bicubic, widened against aliasing when it shrinks. First the width and then the height, each with Pillow's rounding.
Pixels resized(Pixels pixels, PixelSize size);

}  // namespace benthic
