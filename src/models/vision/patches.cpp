#include "models/vision/patches.h"

#include <algorithm>
#include <cmath>

namespace benthic {
namespace {

constexpr double kRopeBase = 10000;

// A place between two learned positions on one axis.
struct Between {
  int low;
  int high;
  float share;  // of `high`
};

Between between(int index, int count, int learned) {
  const double place = count == 1 ? 0 : static_cast<double>(index) * (learned - 1) / (count - 1);
  const int low = static_cast<int>(place);
  return {low, std::min(low + 1, learned - 1), static_cast<float>(place - low)};
}

}  // namespace

Patches::Patches(const VisionSettings& vision, std::vector<uint8_t> rgb, int columns)
    : vision_(vision),
      rgb_(std::move(rgb)),
      columns_(columns * vision.merge),
      rows_(static_cast<int>(rgb_.size() / 3 / vision.patch / vision.patch / columns_)) {
  for (int channel = 0; channel < 3; ++channel) {
    for (int level = 0; level < 256; ++level) {
      normalised_[channel][level] =
          static_cast<float>((level / 255.0 - vision.mean[channel]) / vision.deviation[channel]);
    }
  }
}

Patches::Place Patches::place_of(int patch) const {
  const int merge = vision_.merge;
  const int token = patch / vision_.token_patches();
  const int within = patch % vision_.token_patches();
  const int token_columns = columns_ / merge;
  return {token / token_columns * merge + within / merge, token % token_columns * merge + within % merge};
}

void Patches::pixels(int first, std::span<float> out) const {
  const size_t side = vision_.patch;
  const size_t line_bytes = 3 * side * columns_;
  for (auto value = out.begin(); value != out.end(); ++first) {
    const auto [row, column] = place_of(first);
    const uint8_t* corner = &rgb_[row * side * line_bytes + column * side * 3];
    for (size_t channel = 0; channel < 3; ++channel) {
      for (size_t down = 0; down < side; ++down) {
        for (size_t across = 0; across < side; ++across) {
          *value++ = normalised_[channel][corner[down * line_bytes + across * 3 + channel]];
        }
      }
    }
  }
}

void Patches::positions(int first, std::span<const float> learned, std::span<float> out) const {
  const size_t width = vision_.hidden;
  for (; !out.empty(); out = out.subspan(width), ++first) {
    const auto [row, column] = place_of(first);
    const Between down = between(row, rows_, vision_.position_grid);
    const Between across = between(column, columns_, vision_.position_grid);
    const auto along = [&](size_t learned_row, size_t at) {
      const float* values = &learned[learned_row * vision_.position_grid * width + at];
      return (1 - across.share) * values[across.low * width] + across.share * values[across.high * width];
    };
    for (size_t at = 0; at < width; ++at)
      out[at] = (1 - down.share) * along(down.low, at) + down.share * along(down.high, at);
  }
}

void Patches::angles(int first, std::span<float> out) const {
  const int pairs = vision_.head_size() / 2;
  const int axis_pairs = pairs / 2;
  std::vector<double> frequencies(axis_pairs);
  for (int pair = 0; pair < axis_pairs; ++pair) frequencies[pair] = std::pow(kRopeBase, -1.0 * pair / axis_pairs);
  for (; !out.empty(); out = out.subspan(vision_.head_size()), ++first) {
    const auto [row, column] = place_of(first);
    for (int pair = 0; pair < pairs; ++pair) {
      const double angle = (pair < axis_pairs ? row : column) * frequencies[pair % axis_pairs];
      out[pair] = static_cast<float>(std::cos(angle));
      out[pairs + pair] = static_cast<float>(std::sin(angle));
    }
  }
}

}  // namespace benthic
