#include "models/scratch.h"

#include <algorithm>

#include "base/numbers.h"

namespace benthic {
namespace {

constexpr size_t kCacheLineValues = 16;
// A back end takes memory only as it is written, so a generous first buffer costs nothing and is rarely outgrown.
constexpr size_t kFirstCapacity = size_t{16} << 20;

}  // namespace

void Scratch::reset() {
  top_ = 0;
  if (buffers_.size() <= 1) return;
  backend_.finish();
  buffers_.erase(buffers_.begin(), buffers_.end() - 1);
}

Rows Scratch::take(int count, int width) {
  const size_t offset = top_;
  const size_t end = offset + round_up(static_cast<size_t>(count) * width, kCacheLineValues);
  if (buffers_.empty() || end > capacity_) {
    const size_t capacity = std::max(kFirstCapacity, 2 * end);
    buffers_.push_back(backend_.allocate(capacity * sizeof(float)));
    capacity_ = capacity;
  }
  top_ = end;
  return {buffers_.back().get(), offset, count, width, width};
}

std::span<float> Scratch::staging(size_t values) {
  if (staging_.size() < values) staging_.resize(values);
  return {staging_.data(), values};
}

}  // namespace benthic
