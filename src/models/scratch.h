#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "compute/backend.h"

namespace benthic {

// A stack of rows on a back end. Ops run in order, so rows may be handed out again as soon as the last op on them is
// enqueued. Once it has served its largest step, it allocates nothing.
class Scratch {
 public:
  explicit Scratch(Backend& backend) : backend_(backend) {}

  // Takes back every row.
  void reset();
  // Dense, with unspecified contents.
  Rows take(int count, int width);
  size_t top() const { return top_; }
  void release_to(size_t top) { top_ = top; }

  // Host memory in which to prepare an upload, valid until the next call.
  std::span<float> staging(size_t values);

 private:
  Backend& backend_;
  // The last one is in use. The others were outgrown during this step, and rows may still refer to them.
  std::vector<std::unique_ptr<Buffer>> buffers_;
  size_t capacity_ = 0;  // in values
  size_t top_ = 0;
  std::vector<float> staging_;
};

}  // namespace benthic
