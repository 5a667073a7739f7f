#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "compute/bench.h"

namespace benthic {

// Its rows have gaps between them, so that an op must use their stride.
class StridedBench : private Bench {
 public:
  explicit StridedBench(const BackendSetup& setup) : Bench(setup) {}

  Backend* operator->() const { return backend.get(); }
  using Bench::pool;

  Rows rows(int count, int width) {
    const int stride = width + 3;
    return {allocate(sizeof(float) * (static_cast<size_t>(count) * stride + 1)), 1, count, width, stride};
  }

  Rows upload(std::span<const float> values, int width) {
    const Rows made = rows(static_cast<int>(values.size() / width), width);
    std::vector<float> spaced(static_cast<size_t>(made.count) * made.stride);
    for (size_t row = 0; row < static_cast<size_t>(made.count); ++row) {
      std::copy_n(&values[row * width], width, &spaced[row * made.stride]);
    }
    backend->upload(*made.buffer, made.offset * sizeof(float), std::as_bytes(std::span(spaced)));
    return made;
  }

  template <class Value = float>
  std::vector<Value> download(Rows from) {
    std::vector<Value> values(static_cast<size_t>(from.count) * from.width);
    for (int row = 0; row < from.count; ++row) {
      backend->download(*from.buffer, from.slice(row, 1).offset * sizeof(float),
                        std::as_writable_bytes(std::span(values).subspan(row * from.width, from.width)));
    }
    backend->finish();
    return values;
  }

  // A place in each of `slots` slots, behind another layer's.
  StateStore state(size_t values, int slots) {
    const size_t slot_bytes = round_up<size_t>(values * sizeof(float), 64) + 64;
    return {pool(slot_bytes, slots), slot_bytes, 64};
  }
};

}  // namespace benthic
