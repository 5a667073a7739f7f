#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "models/vision/settings.h"

namespace benthic {

// What the host prepares for each patch of one image. Patches are counted token by token, and row by row within a
// token, so that a token's patches are neighbours. Each function fills `out` for consecutive patches from `first` on.
class Patches {
 public:
  // `rgb` is an image of `columns` tokens in each row. The settings must outlive this.
  Patches(const VisionSettings& vision, std::vector<uint8_t> rgb, int columns);

  int count() const { return rows_ * columns_; }
  // [patches, 3, patch, patch], normalised.
  void pixels(int first, std::span<float> out) const;
  // [patches, hidden]: the square of learned positions, stretched bilinearly from corner to corner.
  void positions(int first, std::span<const float> learned, std::span<float> out) const;
  // [patches, head_size], for Backend::rope. Half of the pairs turn with the row, and half with the column.
  void angles(int first, std::span<float> out) const;

 private:
  struct Place {
    int row;
    int column;
  };
  Place place_of(int patch) const;

  const VisionSettings& vision_;
  std::vector<uint8_t> rgb_;
  int columns_;  // of patches
  int rows_;
  std::array<std::array<float, 256>, 3> normalised_{};
};

}  // namespace benthic
