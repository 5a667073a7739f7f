#pragma once

#include <memory>

#include "compute/cpu/context.h"

namespace benthic::cpu {

struct HostMatrix final : Matrix {
  TensorType type = TensorType::f32;
  const std::byte* weights = nullptr;
  bool in_place = false;
  size_t row_bytes = 0;
  size_t expert_bytes = 0;            // whole panels
  std::shared_ptr<const void> owner;  // of the weights
};

inline const HostMatrix& host(const Matrix* matrix) { return *static_cast<const HostMatrix*>(matrix); }

// Packs matrices one after another into large regions, so that small ones get huge pages too.
class MatrixLoader {
 public:
  explicit MatrixLoader(Context& context) : context_(context) {}

  std::unique_ptr<Matrix> load(const Tensor& tensor, Placement placement);
  static size_t bytes_needed(const Tensor& tensor, Placement placement);

 private:
  void pack(const Tensor& tensor, const HostMatrix& matrix, std::byte* out);

  Context& context_;
  std::weak_ptr<Region> region_;
  size_t used_ = 0;
};

}  // namespace benthic::cpu
