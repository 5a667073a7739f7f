#pragma once

#include <memory>
#include <optional>

#include "images/pixels.h"

namespace benthic {

// Pixels that will probably be wanted once more, soon. All such objects share kMostBytes, and the oldest lose theirs
// first. Any thread may use one.
class KeptPixels {
 public:
  static constexpr size_t kMostBytes = size_t{64} << 20;

  KeptPixels() = default;
  explicit KeptPixels(Pixels pixels);

  // Gives them once, if they are still there.
  std::optional<Pixels> take() const;

 private:
  std::shared_ptr<std::optional<Pixels>> pixels_;
};

}  // namespace benthic
