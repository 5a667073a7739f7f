#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"
#include "models/model.h"
#include "models/options.h"

namespace benthic {

struct FamilyNames {
  std::string_view architecture;              // GGUF's general.architecture
  std::vector<std::string_view> model_types;  // config.json's model_type
  std::string_view models;                    // for people, such as "Qwen2, Qwen2.5"
};

std::vector<FamilyNames> list_families();

// Throws if the metadata shows that benthic cannot run the model. Looks at no tensor, so a header or config.json will
// do.
void check_supported(const Checkpoint& checkpoint);

// Gives a safetensors checkpoint GGUF's tensor names, layout and model keys (not the tokenizer's). No weight is read
// until its tensor is. A GGUF checkpoint is returned as it is, whatever its architecture.
Checkpoint import_checkpoint(const Checkpoint& checkpoint);

// What loading would give.
struct ModelPlan {
  ModelFacts facts;
  StateLayout layout;
  uint64_t resident_bytes = 0;   // that the back end would take for the weights, with the options' placement
  std::vector<Tensor> matrices;  // as the back end would be given them; the other weights are small rows
};

// These two take a checkpoint in either format.

// Checks every setting and every tensor's shape, and reads no weight.
ModelPlan plan_model(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options = {});
// The back end must outlive the model; the checkpoint need not.
std::unique_ptr<Model> load_model(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options = {});

}  // namespace benthic
