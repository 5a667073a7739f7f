#pragma once

#include <optional>
#include <vector>

#include "models/blocks/attention.h"
#include "models/blocks/delta_net.h"
#include "models/blocks/embedding.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/norm.h"
#include "models/blocks/rope.h"
#include "models/family.h"

namespace benthic {

// A pre-norm transformer in which most layers have a delta net, and the others gated attention.
template <class FeedForward>
class HybridDecoder final : public Network {
 public:
  // `feed_forward_options` follow the loader and the layer in FeedForward's constructor.
  template <class... Options>
  explicit HybridDecoder(Loader& load, const Options&... feed_forward_options)
      : embedding_(load), rope_(load), output_norm_(load, "output_norm.weight", load.dimensions().hidden) {
    const int hidden = load.dimensions().hidden;
    const std::vector<bool> recurrent = read_recurrent_layers(load.settings());
    for (int index = 0; index < load.dimensions().layers; ++index) {
      Layer& layer = layers_.emplace_back(Layer{
          .mixer_norm = RmsNorm(load, layer_tensor(index, "attn_norm.weight"), hidden),
          .feed_forward_norm = RmsNorm(load, layer_tensor(index, "post_attention_norm.weight"), hidden),
          .feed_forward = FeedForward(load, index, feed_forward_options...),
      });
      if (recurrent[index]) {
        layer.delta_net.emplace(load, index, Activation::silu);
      } else {
        layer.attention.emplace(load, index, AttentionOptions{.qk_norms = true, .output_gate = true});
      }
    }
  }

  Rows forward(Step& step) const override {
    Backend& backend = step.backend();
    Rows residual = embedding_(step);
    const Rows angles = rope_.angles(step);
    for (const Layer& layer : layers_) {
      const Step::Scope scope(step);
      const Rows in = layer.mixer_norm(step, residual);
      const Rows update = layer.delta_net ? (*layer.delta_net)(step, in)
                                          : layer.attention->recall(step, layer.attention->remember(step, in, angles));
      backend.add(residual, update, residual);
      if (&layer == &layers_.back() && !step.skip_to_outputs({&residual})) break;
      backend.add(residual, layer.feed_forward(step, layer.feed_forward_norm(step, residual)), residual);
    }
    return output_norm_.in_place(step, step.outputs(residual));
  }

 private:
  struct Layer {
    RmsNorm mixer_norm;
    std::optional<GatedDeltaNet> delta_net;  // a layer has one of these two
    std::optional<SelfAttention> attention;
    RmsNorm feed_forward_norm;
    FeedForward feed_forward;
  };

  Embedding embedding_;
  Rope rope_;
  RmsNorm output_norm_;
  std::vector<Layer> layers_;
};

}  // namespace benthic
