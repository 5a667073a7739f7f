// Gemma 3: a norm before and after each block, and several layers with a sliding window to each one without.
// Window layers have a RoPE of their own, which is never scaled.

#include <cmath>

#include "base/error.h"
#include "models/blocks/attention.h"
#include "models/blocks/embedding.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/norm.h"
#include "models/blocks/rope.h"
#include "models/family.h"
#include "models/import/common.h"

namespace benthic {
namespace {

constexpr int kPeriod = 6;
constexpr double kGlobalBase = 1e6;
constexpr double kLocalBase = 1e4;
constexpr std::string_view kPatternKey = "attention.sliding_window_pattern";

std::vector<bool> periodic_windows(int layers, int period) {
  std::vector<bool> has_window(layers);
  for (int layer = 0; layer < layers; ++layer) has_window[layer] = (layer + 1) % period != 0;
  return has_window;
}

// The key holds a period, or a flag for each layer.
std::vector<bool> layers_with_windows(const Loader& load) {
  const int layers = load.dimensions().layers;
  const Value* pattern = load.settings().find(kPatternKey);
  if (pattern == nullptr || !pattern->is_array()) {
    return periodic_windows(layers, read_count_or(load.settings(), kPatternKey, kPeriod));
  }
  const std::vector<int64_t> flags = load.settings().integers(kPatternKey);
  if (std::ssize(flags) != layers) {
    load.inconsistent(fmt::format("{} has {} entries for {} layers", kPatternKey, flags.size(), layers));
  }
  return {flags.begin(), flags.end()};
}

// llama.cpp's files have no key for the scale. The 27B, known by its 62 layers, differs from the others.
float attention_scale(const Loader& load) {
  const Dimensions& size = load.dimensions();
  const double width = size.layers == 62 ? static_cast<double>(size.hidden) / size.heads : size.head_size;
  return static_cast<float>(read_positive_or(load.settings(), "attention.scale", 1 / std::sqrt(width)));
}

class Gemma3 final : public Network {
 public:
  explicit Gemma3(Loader& load)
      : embedding_(load, static_cast<float>(std::sqrt(load.dimensions().hidden))),
        global_rope_(load, kGlobalBase),
        local_rope_(global_rope_.rotated(), read_positive_or(load.settings(), "rope.freq_base_swa", kLocalBase)),
        output_norm_(load, "output_norm.weight", load.dimensions().hidden) {
    const std::vector<bool> has_window = layers_with_windows(load);
    for (int layer = 0; layer < load.dimensions().layers; ++layer) {
      const auto norm = [&](std::string_view name) {
        return RmsNorm(load, layer_tensor(layer, name), load.dimensions().hidden);
      };
      const int window = has_window[layer] ? read_window(load.settings(), "attention.sliding_window") : 0;
      layers_.push_back({
          .is_local = window > 0,
          .before_attention = norm("attn_norm.weight"),
          .attention = SelfAttention(load, layer, {.qk_norms = true, .window = window, .scale = attention_scale(load)}),
          .after_attention = norm("post_attention_norm.weight"),
          .before_feed_forward = norm("ffn_norm.weight"),
          .feed_forward = GatedFeedForward(load, layer, Activation::gelu_tanh),
          .after_feed_forward = norm("post_ffw_norm.weight"),
      });
    }
  }

  Rows forward(Step& step) const override {
    Backend& backend = step.backend();
    Rows residual = embedding_(step);
    const Rows global_angles = global_rope_.angles(step);
    const Rows local_angles = local_rope_.angles(step);
    for (const Layer& layer : layers_) {
      const Step::Scope scope(step);
      const Rows angles = layer.is_local ? local_angles : global_angles;
      SelfAttention::Queries queries = layer.attention.remember(step, layer.before_attention(step, residual), angles);
      if (&layer == &layers_.back() && !step.skip_to_outputs({&residual, &queries.values})) break;
      const Rows attended = layer.attention.recall(step, queries);
      backend.add(residual, layer.after_attention.in_place(step, attended), residual);
      const Rows transformed = layer.feed_forward(step, layer.before_feed_forward(step, residual));
      backend.add(residual, layer.after_feed_forward.in_place(step, transformed), residual);
    }
    return output_norm_.in_place(step, step.outputs(residual));
  }

 private:
  struct Layer {
    bool is_local;
    RmsNorm before_attention;
    SelfAttention attention;
    RmsNorm after_attention;
    RmsNorm before_feed_forward;
    GatedFeedForward feed_forward;
    RmsNorm after_feed_forward;
  };

  Embedding embedding_;
  Rope global_rope_;
  Rope local_rope_;
  RmsNorm output_norm_;
  std::vector<Layer> layers_;
};

std::unique_ptr<Network> load_gemma3(Loader& load) { return std::make_unique<Gemma3>(load); }

void refuse_variants(const Metadata& settings) {
  for (const std::string_view key : {"final_logit_softcapping", "attn_logit_softcapping"}) {
    if (settings.number(key, 0) != 0) fail_as_unsupported(settings, key);
  }
}

void import_windows(Importer& importer) {
  const Metadata& config = importer.config();
  const int layers = importer.dimensions().layers;
  importer.copy_count("sliding_window", "attention.sliding_window", kLongestContext);
  std::vector<bool> has_window = periodic_windows(layers, read_count_or(config, "sliding_window_pattern", kPeriod));
  if (config.contains("layer_types")) {
    const StringList& types = config.texts("layer_types");
    if (types.size() != has_window.size()) {
      fail_as_inconsistent(config, fmt::format("layer_types has {} entries for {} layers", types.size(), layers));
    }
    for (int layer = 0; layer < layers; ++layer) {
      has_window[layer] = types[layer] == "sliding_attention";
      if (!has_window[layer] && types[layer] != "full_attention") {
        importer.unsupported(fmt::format("the layer type '{}'", excerpt(types[layer])));
      }
    }
  }
  if (has_window != periodic_windows(layers, kPeriod)) importer.set(kPatternKey, has_window);
}

void import_ropes(Importer& importer) {
  const Metadata& config = importer.config();
  import_rope(importer, rope_parameters(importer, "full_attention"));
  const Metadata local = config.under("rope_parameters.sliding_attention.");
  if (local.text("rope_type", "default") != "default") importer.unsupported("RoPE scaling in its window layers");
  const double base = read_positive_or(config, "rope_local_base_freq", kLocalBase);
  importer.set_number("rope.freq_base_swa", read_positive_or(local, "rope_theta", base));
}

void import_settings(Importer& importer) {
  const Metadata& config = importer.config();
  // The larger models' config.json leaves out whatever equals these.
  importer.assume("vocab_size", 262208);
  importer.assume("num_attention_heads", 8);
  importer.assume("num_key_value_heads", 4);
  importer.assume("head_dim", 256);
  importer.assume("max_position_embeddings", 131072);
  importer.assume("query_pre_attn_scalar", 256);
  importer.assume("sliding_window", 4096);
  importer.assume("rope_theta", kGlobalBase);

  refuse_variants(config);
  if (config.flag("use_bidirectional_attention", false)) importer.unsupported("bidirectional attention");
  require_activation(importer, "hidden_activation", "gelu_pytorch_tanh");
  import_dimensions(importer);
  import_windows(importer);
  import_ropes(importer);
  importer.set_number("attention.scale", 1 / std::sqrt(read_positive(config, "query_pre_attn_scalar")));
}

void import_tensors(Importer& importer) {
  constexpr NormWeights kNorms = NormWeights::one_plus;
  const Dimensions size = importer.dimensions();
  import_embeddings(importer);
  for (int layer = 0; layer < size.layers; ++layer) {
    import_layer_norm(importer, layer, "input_layernorm", "attn_norm", kNorms);
    import_attention(importer, layer, {.norms = kNorms});
    import_layer_norm(importer, layer, "post_attention_layernorm", "post_attention_norm", kNorms);
    import_layer_norm(importer, layer, "pre_feedforward_layernorm", "ffn_norm", kNorms);
    import_feed_forward(importer, layer);
    import_layer_norm(importer, layer, "post_feedforward_layernorm", "post_ffw_norm", kNorms);
  }
  import_norm(importer, "norm.weight", "output_norm.weight", size.hidden, kNorms);
}

}  // namespace

Family gemma3_family() {
  return {.names = {"gemma3", {"gemma3_text", "gemma3"}, "Gemma 3 270M to 27B"},
          .load = load_gemma3,
          .import_settings = import_settings,
          .import_tensors = import_tensors,
          .refuse_variants = refuse_variants};
}

}  // namespace benthic
