#include "images/pixels.h"

#include <algorithm>
#include <cmath>

namespace benthic {
namespace {

constexpr int kWeightBits = 22;

// Keys' cubic with a = -1/2. It reaches two pixels to each side.
double cubic(double distance) {
  const double span = std::abs(distance);
  if (span < 1) return (1.5 * span - 2.5) * span * span + 1;
  return span < 2 ? (((span - 5) * span + 8) * span - 4) * -0.5 : 0;
}

// The source pixels that one pixel of the result is made of.
struct Taps {
  int first = 0;
  std::vector<int32_t> weights;  // in fixed point
};

Taps taps_for(int index, int from, int to) {
  const double step = static_cast<double>(from) / to;
  const double stretch = std::max(step, 1.0);
  const double centre = (index + 0.5) * step;
  Taps taps{std::max(0, static_cast<int>(std::lround(centre - 2 * stretch)))};
  const int end = std::min(from, static_cast<int>(std::lround(centre + 2 * stretch)));
  const auto weight = [&](int at) { return cubic((at - centre + 0.5) / stretch); };
  double total = 0;
  for (int at = taps.first; at < end; ++at) total += weight(at);
  for (int at = taps.first; at < end; ++at) {
    taps.weights.push_back(static_cast<int32_t>(std::lround(std::ldexp(weight(at) / total, kWeightBits))));
  }
  return taps;
}

// Resamples the middle axis of [lines, from, run] bytes.
std::vector<uint8_t> resample(const std::vector<uint8_t>& in, size_t lines, int from, int to, size_t run) {
  std::vector<Taps> all_taps(to);
  for (int index = 0; index < to; ++index) all_taps[index] = taps_for(index, from, to);
  std::vector<uint8_t> out(lines * to * run);
  std::vector<int32_t> sums(run);
  uint8_t* next = out.data();
  for (size_t line = 0; line < lines; ++line) {
    for (const Taps& taps : all_taps) {
      std::ranges::fill(sums, 1 << (kWeightBits - 1));
      const uint8_t* source = &in[(line * from + taps.first) * run];
      for (const int32_t weight : taps.weights) {
        for (int32_t& sum : sums) sum += weight * *source++;
      }
      for (const int32_t sum : sums) *next++ = static_cast<uint8_t>(std::clamp(sum >> kWeightBits, 0, 255));
    }
  }
  return out;
}

}  // namespace

Pixels over_white(PixelSize size, std::span<const uint8_t> rgba) {
  Pixels pixels{size, std::vector<uint8_t>(size.area() * 3)};
  for (size_t pixel = 0; pixel < size.area(); ++pixel) {
    const int alpha = rgba[4 * pixel + 3];
    for (size_t channel = 0; channel < 3; ++channel) {
      const int mixed = rgba[4 * pixel + channel] * alpha + 255 * (255 - alpha);
      pixels.rgb[3 * pixel + channel] = static_cast<uint8_t>((mixed + 127) / 255);
    }
  }
  return pixels;
}

PixelSize upright_size(PixelSize size, int orientation) {
  return orientation >= 5 ? PixelSize{size.height, size.width} : size;
}

Pixels upright(Pixels pixels, int orientation) {
  if (orientation == 1) return pixels;
  // Each orientation mirrors the stored axes or not, and from 5 on exchanges them.
  const bool mirrors_columns = orientation % 4 == 3 || orientation == 2 || orientation == 8;
  const bool mirrors_rows = orientation % 4 == 3 || orientation == 4 || orientation == 6;
  const auto [width, height] = pixels.size;
  Pixels result{upright_size(pixels.size, orientation), std::vector<uint8_t>(pixels.rgb.size())};
  for (int row = 0; row < height; ++row) {
    const size_t down = mirrors_rows ? height - 1 - row : row;
    for (int column = 0; column < width; ++column) {
      const size_t across = mirrors_columns ? width - 1 - column : column;
      const size_t place = orientation >= 5 ? across * height + down : down * width + across;
      std::copy_n(&pixels.rgb[3 * (static_cast<size_t>(row) * width + column)], 3, &result.rgb[3 * place]);
    }
  }
  return result;
}

Pixels resized(Pixels pixels, PixelSize size) {
  const auto [width, height] = pixels.size;
  if (size.width != width) pixels.rgb = resample(pixels.rgb, height, width, size.width, 3);
  if (size.height != height) pixels.rgb = resample(pixels.rgb, 1, height, size.height, size_t{3} * size.width);
  pixels.size = size;
  return pixels;
}

}  // namespace benthic
