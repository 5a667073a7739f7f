#include "formats/checkpoint.h"

#include "base/error.h"
#include "formats/readers.h"

namespace benthic {
namespace {

std::vector<int64_t> without_trailing_ones(std::vector<int64_t> shape) {
  while (!shape.empty() && shape.back() == 1) shape.pop_back();
  return shape;
}

}  // namespace

bool TensorList::add(Tensor tensor) {
  if (!indices_.emplace(tensor.name, tensors_.size()).second) return false;
  tensors_.push_back(std::move(tensor));
  return true;
}

const Tensor* TensorList::find(std::string_view name) const {
  const auto entry = indices_.find(name);
  return entry == indices_.end() ? nullptr : &tensors_[entry->second];
}

const Tensor& Checkpoint::tensor(std::string_view name) const {
  if (const Tensor* found = tensors.find(name)) return *found;
  fail(ErrorKind::malformed, "{} lacks the tensor {}; fetch or convert the model again", path.string(), name);
}

const Tensor& Checkpoint::tensor(std::string_view name, const std::vector<int64_t>& shape) const {
  const Tensor& found = tensor(name);
  if (without_trailing_ones(found.shape) != without_trailing_ones(shape)) {
    fail(ErrorKind::malformed,
         "in {}, tensor {} has the shape {} but the settings call for {}; fetch or convert the model again",
         path.string(), name, describe_shape(found.shape), describe_shape(shape));
  }
  return found;
}

uint64_t Checkpoint::tensor_bytes() const {
  uint64_t total = 0;
  for (const Tensor& each : tensors) total += each.bytes();
  return total;
}

uint64_t Checkpoint::parameters() const {
  uint64_t total = 0;
  for (const Tensor& each : tensors) total += each.rows() * each.columns();
  return total;
}

Checkpoint open_checkpoint(const std::filesystem::path& path) {
  std::error_code ignored;
  const bool is_safetensors =
      std::filesystem::is_directory(path, ignored) || path.extension() == ".safetensors" || path.extension() == ".json";
  return is_safetensors ? open_safetensors(path) : open_gguf(path);
}

}  // namespace benthic
