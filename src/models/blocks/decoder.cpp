#include "models/blocks/decoder.h"

#include <variant>
#include <vector>

#include "models/blocks/embedding.h"
#include "models/blocks/norm.h"
#include "models/blocks/rope.h"

namespace benthic {
namespace {

using TokenMixer = std::variant<SelfAttention, GatedDeltaNet>;
using FeedForward = std::variant<GatedFeedForward, Experts>;

class Decoder final : public Network {
 public:
  Decoder(Loader& load, const DecoderOptions& options)
      : embedding_(load), rope_(load), output_norm_(load, "output_norm.weight", load.dimensions().hidden) {
    const Dimensions& size = load.dimensions();
    const std::vector<bool> recurrent =
        options.delta_nets ? read_recurrent_layers(load.settings()) : std::vector<bool>(size.layers);
    for (int layer = 0; layer < size.layers; ++layer) {
      layers_.push_back({
          .mixer_norm = RmsNorm(load, layer_tensor(layer, "attn_norm.weight"), size.hidden),
          .mixer = options.delta_nets && recurrent[layer] ? TokenMixer(GatedDeltaNet(load, layer, *options.delta_nets))
                                                          : TokenMixer(SelfAttention(load, layer, options.attention)),
          .feed_forward_norm = RmsNorm(load, layer_tensor(layer, options.feed_forward_norm), size.hidden),
          .feed_forward = options.experts ? FeedForward(Experts(load, layer, *options.experts))
                                          : FeedForward(GatedFeedForward(load, layer)),
      });
    }
  }

  Rows forward(Step& step) const override {
    Backend& backend = step.backend();
    Rows residual = embedding_(step);
    const Rows angles = rope_.angles(step);
    for (const Layer& layer : layers_) {
      const Step::Scope scope(step);
      const bool is_last = &layer == &layers_.back();
      const Rows in = layer.mixer_norm(step, residual);
      if (const auto* attention = std::get_if<SelfAttention>(&layer.mixer)) {
        SelfAttention::Queries queries = attention->remember(step, in, angles);
        if (is_last && !step.skip_to_outputs({&residual, &queries.values, &queries.gated})) break;
        backend.add(residual, attention->recall(step, queries), residual);
      } else {
        backend.add(residual, std::get<GatedDeltaNet>(layer.mixer)(step, in), residual);
        if (is_last && !step.skip_to_outputs({&residual})) break;
      }
      const auto feed_forward = [&](const auto& block) { return block(step, layer.feed_forward_norm(step, residual)); };
      backend.add(residual, std::visit(feed_forward, layer.feed_forward), residual);
      embedding_.add_deepstack(step, static_cast<int>(&layer - layers_.data()), residual);
    }
    return output_norm_.in_place(step, step.outputs(residual));
  }

 private:
  struct Layer {
    RmsNorm mixer_norm;
    TokenMixer mixer;
    RmsNorm feed_forward_norm;
    FeedForward feed_forward;
  };

  Embedding embedding_;
  Rope rope_;
  RmsNorm output_norm_;
  std::vector<Layer> layers_;
};

}  // namespace

std::unique_ptr<Network> load_decoder(Loader& load, const DecoderOptions& options) {
  return std::make_unique<Decoder>(load, options);
}

DecoderOptions hybrid_decoder(std::optional<Experts::Shared> experts, const DeltaNetOptions& delta_nets) {
  return {.attention = {.qk_norms = true, .output_gate = true},
          .delta_nets = delta_nets,
          .experts = experts,
          .feed_forward_norm = "post_attention_norm.weight"};
}

}  // namespace benthic
