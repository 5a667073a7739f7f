#include "images/sizing.h"

#include <algorithm>
#include <cmath>

namespace benthic {

PixelSize ImageSizing::fit(PixelSize size) const {
  const double unit = token_pixels;
  const auto area = static_cast<double>(size.area());
  // Halves go to the even neighbour, as in Python.
  double columns = std::nearbyint(size.width / unit);
  double rows = std::nearbyint(size.height / unit);
  const auto most = static_cast<double>(most_area);
  const auto least = static_cast<double>(least_area);
  if (columns * rows * unit * unit > most) {
    const double shrink = std::sqrt(area / most);
    columns = std::floor(size.width / shrink / unit);
    rows = std::floor(size.height / shrink / unit);
  } else if (columns * rows * unit * unit < least) {
    const double growth = std::sqrt(least / area);
    columns = std::ceil(size.width * growth / unit);
    rows = std::ceil(size.height * growth / unit);
  }

  const double most_tokens = std::max(1.0, std::floor(most / unit / unit));
  double& longer = columns >= rows ? columns : rows;
  double& shorter = columns >= rows ? rows : columns;
  shorter = std::clamp(shorter, 1.0, most_tokens);
  longer = std::clamp(longer, 1.0, std::floor(most_tokens / shorter));
  return {static_cast<int>(columns) * token_pixels, static_cast<int>(rows) * token_pixels};
}

}  // namespace benthic
