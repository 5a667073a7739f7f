#pragma once

#include <string_view>

#include "models/registry.h"
#include "models/settings.h"
#include "models/weight_loader.h"

namespace benthic {

// What a family asks for its settings, its weights and its places in the state.
class Loader : public WeightLoader {
 public:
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

  // These two are for the layer whose tensor was asked for last. Its state goes to the device that has its weights.

  // A layer's place in the pages of its window's group. The type comes from the options. Ops need Step::bind() of it.
  KvStore add_kv(KvShape shape, int window);
  // A layer's place in a slot of recurrent state. Ops need Step::bind() of it.
  StateStore add_state(size_t bytes);

  // Throws if a tensor was never asked for, since the model would then compute something else than its makers' does.
  ModelPlan finish();

 private:
  bool is_skipped(std::string_view name) const;

  ModelOptions options_;
  Metadata settings_;
  Dimensions dimensions_;
  ModelPlan plan_;
};

}  // namespace benthic
