#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compute/backend.h"
#include "formats/checkpoint.h"

namespace benthic {

// Owns what a network's matrix pointers and constant rows refer to.
struct Weights {
  std::vector<std::unique_ptr<Matrix>> matrices;
  std::vector<std::unique_ptr<Buffer>> buffers;
};

// Of the weights that have been asked for.
struct WeightCounts {
  uint64_t parameters = 0;
  uint64_t file_bytes = 0;
  uint64_t bytes_per_token = 0;  // in the file, of those that decoding one token reads
  uint64_t resident_bytes = 0;   // on the back end
  std::vector<Tensor> matrices;  // as the back end is given them
};

// Brings a checkpoint's tensors to a back end. The same requests make a plan, in which nothing is read or allocated.
// A request throws an Error that names the tensor if it is missing or has another shape.
class WeightLoader {
 public:
  enum class Mode { plan, load };

  WeightLoader(const Checkpoint& checkpoint, Backend& backend, Placement placement, Mode mode)
      : checkpoint_(checkpoint), backend_(backend), placement_(placement), mode_(mode) {}

  const Checkpoint& checkpoint() const { return checkpoint_; }
  Backend& backend() const { return backend_; }

  bool has(std::string_view name) const;
  const Matrix* matrix(std::string_view name, int columns, int rows);
  // A matrix for each of `count` experts, of which a token reads `used`.
  const Matrix* experts(std::string_view name, int columns, int rows, int count, int used);
  // One row on the back end.
  Rows vector(std::string_view name, int width);
  // A small tensor on the host, to be rearranged for the next one. In a plan every value is 1.
  std::vector<float> floats(std::string_view name, const std::vector<int64_t>& shape);
  // Rows of `width` on the back end.
  Rows constant(std::span<const float> values, int width);
  // A look-up table, which stays in the file. `rows` may be 0 for any number.
  Tensor table(std::string_view name, int columns, int64_t rows, int rows_per_token);

  bool is_used(std::string_view name) const { return used_.contains(name); }
  const WeightCounts& counts() const { return counts_; }
  Weights take_weights() { return std::move(weights_); }

 protected:
  bool is_plan() const { return mode_ == Mode::plan; }
  // Of the last tensor of any layer that was asked for.
  int last_layer() const { return last_layer_; }

 private:
  const Tensor& use(std::string_view name, const std::vector<int64_t>& shape);
  const Matrix* load_matrix(Tensor tensor, int columns, int rows, int count);

  const Checkpoint& checkpoint_;
  Backend& backend_;
  Placement placement_;
  Mode mode_;
  WeightCounts counts_;
  Weights weights_;
  std::set<std::string, std::less<>> used_;
  int last_layer_ = 0;
  size_t constants_taken_ = 0;  // of the last buffer, in values
  size_t constants_room_ = 0;
};

}  // namespace benthic
