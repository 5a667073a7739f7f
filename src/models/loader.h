#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"
#include "models/registry.h"
#include "models/settings.h"

namespace benthic {

// Owns what a network's matrix pointers and constant rows refer to.
struct Weights {
  std::vector<std::unique_ptr<Matrix>> matrices;
  std::vector<std::unique_ptr<Buffer>> buffers;
};

// What a family asks for its weights and its places in the state. The same requests make a plan, in which nothing is
// read or allocated, and load the model. A request throws an Error that names the tensor if it is missing or has
// another shape.
class Loader {
 public:
  enum class Mode { plan, load };

  // The checkpoint has GGUF's form.
  Loader(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options, Mode mode);

  // The keys under the architecture's name, such as "rope.freq_base".
  const Metadata& settings() const { return settings_; }
  const Dimensions& dimensions() const { return dimensions_; }
  const ModelOptions& options() const { return options_; }
  int vocabulary_size() const { return plan_.facts.vocabulary_size; }
  // For settings that contradict each other. The problem names their keys and values.
  [[noreturn]] void inconsistent(std::string_view problem) const;
  // Raises the context that the facts give as trained, if it is shorter.
  void extend_context(double tokens);

  bool has(std::string_view name) const;
  const Matrix* matrix(std::string_view name, int columns, int rows);
  // A matrix for each of `count` experts, of which a token reads `used`.
  const Matrix* experts(std::string_view name, int columns, int rows, int count, int used);
  // One row on the back end.
  Rows vector(std::string_view name, int width);
  // A small tensor on the host, to be rearranged for constant(). In a plan every value is 1.
  std::vector<float> floats(std::string_view name, const std::vector<int64_t>& shape);
  // Rows of `width` on the back end.
  Rows constant(std::span<const float> values, int width);
  // A look-up table, which stays in the file. `rows` may be 0 for any number.
  Tensor table(std::string_view name, int columns, int64_t rows, int rows_per_token);

  // A layer's place in the pages of its window's group. The type comes from the options. Ops need Step::bind() of it.
  KvStore add_kv(KvShape shape, int window);
  // A layer's place in a slot of recurrent state. Ops need Step::bind() of it.
  StateStore add_state(size_t bytes);

  // Throws if a tensor was never asked for, since the model would then compute something else than its makers' does.
  ModelPlan finish();
  Weights take_weights() { return std::move(weights_); }

 private:
  const Tensor& use(std::string_view name, const std::vector<int64_t>& shape);
  const Matrix* load_matrix(Tensor tensor, int columns, int rows, int count);
  bool is_skipped(std::string_view name) const;

  const Checkpoint& checkpoint_;
  Backend& backend_;
  ModelOptions options_;
  Mode mode_;
  Metadata settings_;
  Dimensions dimensions_;
  ModelPlan plan_;
  Weights weights_;
  std::set<std::string, std::less<>> used_;
  size_t constants_taken_ = 0;  // of the last buffer, in values
  size_t constants_room_ = 0;
};

}  // namespace benthic
