#pragma once

#include "models/import/importer.h"

// The parts of an import that Qwen's models with delta nets share.

namespace benthic {

// The dimensions, RoPE, the delta net's sizes and which layers have one.
void import_hybrid_settings(Importer& importer);

// A layer's delta net or gated attention, whichever the settings give it.
void import_token_mixer(Importer& importer, int layer);
// A depthwise convolution's kernel, as F32 and without its axis of one input channel.
Tensor take_convolution(Importer& importer, std::string_view source, int channels, int taps);

// Every tensor of a HybridDecoder, with import_feed_forward or import_experts.
void import_hybrid_decoder(Importer& importer, void (*feed_forward)(Importer&, int));

}  // namespace benthic
