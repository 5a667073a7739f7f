#pragma once

#include <cstddef>

namespace benthic {

// Memory on a back end's device. Only that back end can look inside.
class Buffer {
 public:
  virtual ~Buffer() = default;
};

// A view of a matrix of F32 values in a buffer, usually one row per token.
struct Rows {
  Buffer* buffer = nullptr;
  size_t offset = 0;  // in values
  int count = 0;
  int width = 0;
  int stride = 0;  // in values; 0 repeats one row

  explicit operator bool() const { return buffer != nullptr; }
  Rows slice(int first, int rows) const {
    return {buffer, offset + static_cast<size_t>(first) * stride, rows, width, stride};
  }
  Rows columns(int first, int columns) const { return {buffer, offset + first, count, columns, stride}; }
  // Each row cut into `parts` rows. The rows must be dense: stride equals width.
  Rows split(int parts) const { return {buffer, offset, count * parts, width / parts, width / parts}; }
  // The first row, `rows` times.
  Rows repeated(int rows) const { return {buffer, offset, rows, width, 0}; }
};

}  // namespace benthic
