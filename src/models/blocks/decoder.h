#pragma once

#include <vector>

#include "models/blocks/attention.h"
#include "models/blocks/embedding.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/norm.h"
#include "models/blocks/rope.h"
#include "models/family.h"

namespace benthic {

// The pre-norm transformer that Llama made common, with GatedFeedForward or Experts.
template <class FeedForward>
class Decoder final : public Network {
 public:
  Decoder(Loader& load, const AttentionOptions& attention)
      : embedding_(load), rope_(load), output_norm_(load, "output_norm.weight", load.dimensions().hidden) {
    const int hidden = load.dimensions().hidden;
    for (int layer = 0; layer < load.dimensions().layers; ++layer) {
      layers_.push_back({
          .attention_norm = RmsNorm(load, layer_tensor(layer, "attn_norm.weight"), hidden),
          .attention = SelfAttention(load, layer, attention),
          .feed_forward_norm = RmsNorm(load, layer_tensor(layer, "ffn_norm.weight"), hidden),
          .feed_forward = FeedForward(load, layer),
      });
    }
  }

  Rows forward(Step& step) const override {
    Backend& backend = step.backend();
    Rows residual = embedding_(step);
    const Rows angles = rope_.angles(step);
    for (const Layer& layer : layers_) {
      const Step::Scope scope(step);
      SelfAttention::Queries queries = layer.attention.remember(step, layer.attention_norm(step, residual), angles);
      if (&layer == &layers_.back() && !step.skip_to_outputs({&residual, &queries.values})) break;
      backend.add(residual, layer.attention.recall(step, queries), residual);
      backend.add(residual, layer.feed_forward(step, layer.feed_forward_norm(step, residual)), residual);
      embedding_.add_deepstack(step, static_cast<int>(&layer - layers_.data()), residual);
    }
    return output_norm_.in_place(step, step.outputs(residual));
  }

 private:
  struct Layer {
    RmsNorm attention_norm;
    SelfAttention attention;
    RmsNorm feed_forward_norm;
    FeedForward feed_forward;
  };

  Embedding embedding_;
  Rope rope_;
  RmsNorm output_norm_;
  std::vector<Layer> layers_;
};

}  // namespace benthic
