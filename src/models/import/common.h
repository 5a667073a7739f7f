#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "models/import/importer.h"

// The parts of an import that most families share.

namespace benthic {

// What a checkpoint's RMS norms multiply by. GGUF stores the whole factor.
enum class NormWeights { plain, one_plus };

// Settings.

// Everything that read_dimensions() reads, and the vocabulary's size.
void import_dimensions(Importer& importer);
// Throws unless config.json's `key` is absent or names this activation.
void require_activation(const Importer& importer, std::string_view key, std::string_view activation);
// Throws if config.json turns on Qwen's sliding window, which no published model does.
void require_no_sliding_window(const Importer& importer);
// The RoPE settings, from the layout of transformers 5 or of 4, as the keys of transformers 5's "rope_parameters".
// `layer_type` is for models with a set for each type of layer.
Metadata rope_parameters(const Importer& importer, std::string_view layer_type = {});
// The base, the rotated width, and linear or YaRN scaling. Comes after import_dimensions().
void import_rope(Importer& importer, const Metadata& parameters);
// How many pairs turn with each axis of M-RoPE.
void import_rope_sections(Importer& importer, const Metadata& parameters, const std::array<int32_t, 3>& usual);
// How many layers the vision encoder adds to.
void import_deepstack(Importer& importer);
// The count, the number used, the width and whether weights are renormalised; the shared expert's width if there is
// one. Throws unless every layer has experts.
void import_expert_settings(Importer& importer);

// Tensors. They come after the settings.

// The token embeddings, and the output head unless it is tied to them.
void import_embeddings(Importer& importer);
void import_norm(Importer& importer, std::string_view source, std::string_view name, int width, NormWeights weights);
// A layer's norm over the hidden size. The names are those within the layer, without ".weight".
void import_layer_norm(Importer& importer, int layer, std::string_view source, std::string_view name,
                       NormWeights weights);

struct AttentionImport {
  NormWeights norms = NormWeights::plain;  // of Q and K, if there are any
  bool output_gate = false;                // q_proj is twice as tall
  bool adjacent_pairs = false;             // reorders Q and K, so that the halves of a head interleave
};
// The four projections under "self_attn.", and whichever biases and norms are there.
void import_attention(Importer& importer, int layer, const AttentionImport& options = {});
void import_feed_forward(Importer& importer, int layer);
// The router, the experts (fused or one by one), and the shared expert if the settings have one.
void import_experts(Importer& importer, int layer);

using LayerImport = std::function<void(Importer&, int layer)>;

struct DecoderImport {
  LayerImport token_mixer = [](Importer& importer, int layer) { import_attention(importer, layer); };
  LayerImport feed_forward = import_feed_forward;
  NormWeights norms = NormWeights::plain;
  std::string_view feed_forward_norm = "ffn_norm";
};
// Every tensor that load_decoder() asks for.
void import_decoder(Importer& importer, const DecoderImport& parts);

}  // namespace benthic
