#pragma once

// A back end with rows to try its ops on.

#include <gtest/gtest.h>

#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "base/numbers.h"
#include "support/backends.h"

namespace benthic {

// From -size to size.
inline std::vector<float> random_values(size_t count, uint64_t seed, float size = 1) {
  std::vector<float> values(count);
  seed = mix_bits(seed);
  for (float& value : values) value = (static_cast<float>(mix_bits(++seed) >> 40) * 0x1p-23F - 1) * size;
  return values;
}

inline bool same_bits(std::span<const float> left, std::span<const float> right) {
  return left.size() == right.size() && std::memcmp(left.data(), right.data(), left.size_bytes()) == 0;
}

class Bench {
 public:
  explicit Bench(const BackendSetup& setup = {}) : backend(open_backend(setup)) {}
  explicit Bench(std::shared_ptr<Backend> other) : backend(std::move(other)) {}

  Buffer* allocate(size_t bytes) { return buffers_.emplace_back(backend->allocate(bytes)).get(); }
  Buffer* pool(size_t unit_bytes, size_t units) {
    return buffers_.emplace_back(backend->allocate_pool(unit_bytes, units, {})).get();
  }
  Rows blank(int count, int width) { return {allocate(sizeof(float) * count * width), 0, count, width, width}; }
  Rows rows(std::span<const float> values, int width) {
    const Rows result = blank(static_cast<int>(values.size()) / width, width);
    backend->upload(*result.buffer, 0, std::as_bytes(values));
    return result;
  }
  // The rows must be dense.
  std::vector<float> read(const Rows& rows) {
    std::vector<float> values(static_cast<size_t>(rows.count) * rows.width);
    backend->download(*rows.buffer, rows.offset * sizeof(float), std::as_writable_bytes(std::span(values)));
    backend->finish();
    return values;
  }

  std::shared_ptr<Backend> backend;

 private:
  std::vector<std::unique_ptr<Buffer>> buffers_;
};

}  // namespace benthic
