#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <utility>

#include "compute/cpu/cpu_backend.h"
#include "models/registry.h"
#include "support/fixtures.h"
#include "support/model_runner.h"

// Fixtures as checkpoints, and ways to alter them.

namespace benthic {

inline Backend& test_backend() {
  static const std::unique_ptr<Backend> backend = make_cpu_backend({.threads = 1});
  return *backend;
}

inline Checkpoint open_fixture(std::string_view name) { return open_checkpoint(model_fixture(name)); }
inline Checkpoint import_fixture(std::string_view name) { return import_checkpoint(open_fixture(name)); }

inline Checkpoint with_key(Checkpoint checkpoint, std::string_view key, Value value) {
  checkpoint.metadata.set(key, std::move(value));
  return checkpoint;
}

// Adds or replaces a tensor, or with none removes it.
inline Checkpoint with_tensor(Checkpoint checkpoint, std::string_view name, std::optional<Tensor> tensor) {
  for (const Tensor& other : std::exchange(checkpoint.tensors, {})) {
    if (other.name != name) checkpoint.tensors.add(other);
  }
  if (tensor) {
    tensor->name = name;
    checkpoint.tensors.add(*tensor);
  }
  return checkpoint;
}

class UnreadableSource final : public TensorSource {
 public:
  void read(uint64_t /*offset*/, std::span<std::byte> /*out*/) const override {
    fail(ErrorKind::io, "a weight was read");
  }
};

inline Checkpoint unreadable(Checkpoint checkpoint) {
  for (Tensor tensor : std::exchange(checkpoint.tensors, {})) {
    tensor.source = std::make_shared<UnreadableSource>();
    checkpoint.tensors.add(tensor);
  }
  return checkpoint;
}

// How far a checkpoint is from what transformers computed for a fixture.
inline double divergence(const Checkpoint& checkpoint, std::string_view fixture, const ModelOptions& options = {}) {
  const ExpectedLogits expected = expected_logits(fixture);
  const std::unique_ptr<Model> model = load_model(checkpoint, test_backend(), options);
  return mean_divergence(expected, all_logits(*model, test_backend(), expected.tokens));
}

}  // namespace benthic
