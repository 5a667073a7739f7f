#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/thread_pool.h"
#include "compute/vulkan/context.h"
#include "compute/vulkan/packing.h"

namespace benthic::vulkan {

// The panels of each expert in turn, cut into slabs that each fit in one buffer.
struct DeviceMatrix final : Matrix {
  TensorType type = TensorType::f32;
  PanelShape shape;
  int slab_panels = 0;
  std::vector<Allocation> slabs;
  Allocation slab_table;  // their addresses
  std::shared_ptr<const Allocation> codebook;
};

inline const DeviceMatrix& on_device(const Matrix* matrix) { return static_cast<const DeviceMatrix&>(*matrix); }

class MatrixLoader {
 public:
  MatrixLoader(Context& context, int threads) : context_(context), pool_(threads) {}

  int threads() const { return pool_.size(); }
  static size_t bytes_needed(const Tensor& tensor);
  std::unique_ptr<Matrix> load(const Tensor& tensor);

 private:
  void pack(const Tensor& tensor, const DeviceMatrix& matrix, int64_t first_panel, std::span<std::byte> out);
  Allocation upload(std::span<const std::byte> bytes);
  std::shared_ptr<const Allocation> codebook(TensorType type);

  Context& context_;
  ThreadPool pool_;
  std::map<TensorType, std::weak_ptr<const Allocation>> codebooks_;
};

}  // namespace benthic::vulkan
