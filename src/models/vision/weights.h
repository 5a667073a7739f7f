#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/vision/settings.h"
#include "models/weight_loader.h"

namespace benthic {

// The vision encoder's weights on a back end.
struct VisionWeights {
  struct Linear {
    const Matrix* matrix = nullptr;
    Rows bias;
  };
  struct Norm {
    Rows weight;
    Rows bias;
  };
  // A block's feed-forward part, or a merger, which makes one token of its patches.
  struct Perceptron {
    Norm norm;
    Linear up;
    Linear down;
  };
  struct Block {
    Norm attention_norm;
    Linear queries_keys_values;
    Linear output;
    Perceptron feed_forward;
    std::optional<Perceptron> deepstack;
  };

  // Throws if a tensor is missing, has another shape or is left over.
  VisionWeights(const Checkpoint& projector, const VisionSettings& vision, Backend& backend, WeightLoader::Mode mode);

  Linear patch_embedding;
  std::vector<float> positions;  // on the host: [position_grid, position_grid, hidden]; empty in a plan
  std::vector<Block> blocks;
  Perceptron merger;
  Weights storage;
  uint64_t bytes = 0;  // that they take, or would
};

}  // namespace benthic
