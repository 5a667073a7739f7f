#pragma once

#include <span>
#include <string>
#include <vector>

#include "compute/bench.h"

namespace benthic {

// Every kernel table, each with its own number of threads.
inline std::vector<CpuOptions> every_cpu_setup() {
  std::vector<CpuOptions> setups;
  for (const std::string& isa : usable_isas()) setups.push_back({static_cast<int>(setups.size()) + 1, isa});
  setups.push_back({.threads = 7});
  return setups;
}

// Its rows have gaps between them, so that an op must use their stride.
class StridedBench : private Bench {
 public:
  explicit StridedBench(const CpuOptions& options = {.threads = 2}) : Bench(options.isa, options.threads) {}

  Backend* operator->() const { return backend.get(); }
  using Bench::allocate;

  Rows rows(int count, int width) {
    const int stride = width + 3;
    return {allocate(sizeof(float) * (static_cast<size_t>(count) * stride + 1)), 1, count, width, stride};
  }

  Rows upload(std::span<const float> values, int width) {
    const Rows made = rows(static_cast<int>(values.size() / width), width);
    for (int row = 0; row < made.count; ++row) {
      backend->upload(*made.buffer, made.slice(row, 1).offset * sizeof(float),
                      std::as_bytes(values.subspan(static_cast<size_t>(row) * width, width)));
    }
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
    return {allocate(slot_bytes * slots), slot_bytes, 64};
  }
};

}  // namespace benthic
