#pragma once

#include "models/import/common.h"

// The parts of an import that Qwen's models with delta nets share.

namespace benthic {

// The dimensions, RoPE, the delta net's sizes and which layers have one.
void import_hybrid_settings(Importer& importer);
// For those that see.
void import_hybrid_rope_sections(Importer& importer);

// In transformers, neighbouring value heads share a key head. Once they are `interleaved`, value head h has key head
// h mod key_heads.
enum class ValueHeads { as_published, interleaved };

// All of a delta net but the projections of its input.
void import_delta_net_core(Importer& importer, int layer, ValueHeads heads);
// A whole delta net that has a tensor for each projection. It interleaves the value heads.
void import_delta_net(Importer& importer, int layer);
// A layer's delta net or gated attention, whichever the settings give it.
void import_token_mixer(Importer& importer, int layer, const LayerImport& delta_net = import_delta_net);
// A depthwise convolution's kernel, as F32 and without its axis of one input channel.
Tensor take_convolution(Importer& importer, std::string_view source, int channels, int taps);

// Every tensor of a hybrid_decoder(), with import_feed_forward or import_experts.
void import_hybrid_decoder(Importer& importer, const LayerImport& feed_forward,
                           const LayerImport& delta_net = import_delta_net);

}  // namespace benthic
