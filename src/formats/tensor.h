#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/tensor_type.h"

namespace benthic {

// Where a tensor's bytes come from: a file, memory, or a transform of other tensors. Any thread may read.
class TensorSource {
 public:
  virtual ~TensorSource() = default;
  // The range is always a whole number of rows.
  virtual void read(uint64_t offset, std::span<std::byte> out) const = 0;
  // A hint that read() will be asked for this range soon.
  virtual void will_read(uint64_t /*offset*/, uint64_t /*bytes*/) const {}
  // All the bytes in place, for as long as the source lives; empty if they have to be computed.
  virtual std::span<const std::byte> mapped() const { return {}; }
};

struct Tensor {
  std::string name;
  TensorType type = TensorType::f32;
  std::vector<int64_t> shape;  // the contiguous dimension first, as in GGUF
  std::shared_ptr<const TensorSource> source;

  int64_t columns() const { return shape.empty() ? 1 : shape[0]; }
  // The product of every dimension but the first.
  int64_t rows() const;
  uint64_t row_bytes() const { return bytes_for(type, columns()); }
  uint64_t bytes() const { return row_bytes() * rows(); }

  // Decodes rows from `first` on, until `out` is full.
  void read_floats(int64_t first, std::span<float> out) const;
  std::vector<float> floats() const;
};

// Such as "[576, 1536]".
std::string describe_shape(std::span<const int64_t> shape);

// A tensor that owns its bytes.
Tensor tensor_in_memory(std::string name, TensorType type, std::vector<int64_t> shape, std::vector<std::byte> bytes);

}  // namespace benthic
