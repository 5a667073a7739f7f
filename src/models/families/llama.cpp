// Llama and Mistral. GGUF interleaves the halves of each query and key head, so neighbours rotate together.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/blocks/decoder.h"
#include "models/import/common.h"

namespace benthic {
namespace {

std::unique_ptr<Network> load_llama(Loader& load) {
  AttentionOptions attention{.pairs = RopePairs::adjacent};
  attention.window = read_window(load.settings(), "attention.sliding_window");
  return load_decoder(load, {.attention = attention});
}

void refuse_variants(const Metadata& settings) {
  if (settings.integer("expert_count", 0) != 0) fail_as_unsupported(settings, "Mixtral's experts (llama.expert_count)");
}

void import_settings(Importer& importer) {
  const Metadata& config = importer.config();
  import_dimensions(importer);
  require_activation(importer, "hidden_act", "silu");
  if (config.flag("mlp_bias", false)) importer.unsupported("feed-forward biases (mlp_bias)");

  Metadata rope = rope_parameters(importer);
  // GGUF has this scaling as a tensor.
  if (rope.text("rope_type") == "llama3") rope.set("rope_type", "default");
  // transformers rotates the whole head in these models, whatever the key says.
  rope.erase("partial_rotary_factor");
  import_rope(importer, rope);

  const int window = config.text("model_type", "") == "mistral" ? read_window(config, "sliding_window") : 0;
  if (window > 0 && window < importer.dimensions().context) importer.set_count("attention.sliding_window", window);
}

// Llama 3 slows the pairs that turn fewer than low_freq_factor times within the original context, keeps those that turn
// more than high_freq_factor times, and blends the ones between. The tensor holds each frequency's divisor.
Tensor llama3_divisors(const Metadata& rope, int head_size) {
  const double base = read_positive_or(rope, "rope_theta", 10000);
  const double factor = read_positive(rope, "factor");
  const double low = read_positive(rope, "low_freq_factor");
  const double high = read_positive(rope, "high_freq_factor");
  const int context = read_count(rope, "original_max_position_embeddings", kLongestContext);
  if (high < low) fail_as_inconsistent(rope, "high_freq_factor is below low_freq_factor");

  std::vector<float> divisors;
  for (int pair = 0; pair < head_size / 2; ++pair) {
    const double turns = context * std::pow(base, -2.0 * pair / head_size) / (2 * std::numbers::pi);
    const double kept = turns <= low ? 0 : std::min((turns - low) / (high - low), 1.0);
    divisors.push_back(static_cast<float>(1 / (kept + (1 - kept) / factor)));
  }
  const std::span<const std::byte> bytes = std::as_bytes(std::span(divisors));
  return tensor_in_memory({}, TensorType::f32, {head_size / 2}, {bytes.begin(), bytes.end()});
}

void import_tensors(Importer& importer) {
  const auto import_mixer = [](Importer& from, int layer) { import_attention(from, layer, {.adjacent_pairs = true}); };
  import_decoder(importer, {.token_mixer = import_mixer});
  const Metadata rope = rope_parameters(importer);
  if (rope.text("rope_type") == "llama3") {
    importer.put("rope_freqs.weight", llama3_divisors(rope, importer.dimensions().head_size));
  }
}

}  // namespace

Family llama_family() {
  return {.names = {"llama", {"llama", "mistral"}, "Llama 2, Llama 3 to 3.3, Mistral 7B, Mistral NeMo, SmolLM2"},
          .load = load_llama,
          .import_settings = import_settings,
          .import_tensors = import_tensors,
          .refuse_variants = refuse_variants};
}

}  // namespace benthic
