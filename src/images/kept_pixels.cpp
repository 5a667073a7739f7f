#include "images/kept_pixels.h"

#include <mutex>
#include <utility>
#include <vector>

namespace benthic {
namespace {

constexpr size_t kMostImages = 64;

// Guards the pixels of every object.
std::mutex& keeping() {
  static std::mutex mutex;
  return mutex;
}

}  // namespace

KeptPixels::KeptPixels(Pixels pixels) {
  if (pixels.rgb.size() > kMostBytes) return;
  pixels_ = std::make_shared<std::optional<Pixels>>(std::move(pixels));
  static std::vector<std::weak_ptr<std::optional<Pixels>>> all;  // the latest first
  const std::lock_guard lock(keeping());
  all.insert(all.begin(), pixels_);
  size_t bytes = 0;
  for (const auto& entry : std::exchange(all, {})) {
    const std::shared_ptr<std::optional<Pixels>> kept = entry.lock();
    if (!kept) continue;
    std::optional<Pixels>& held = *kept;
    if (!held) continue;
    bytes += held->rgb.size();
    if (bytes > kMostBytes || all.size() == kMostImages) {
      held.reset();
    } else {
      all.push_back(entry);
    }
  }
}

std::optional<Pixels> KeptPixels::take() const {
  if (!pixels_) return std::nullopt;
  const std::lock_guard lock(keeping());
  return std::exchange(*pixels_, std::nullopt);
}

}  // namespace benthic
