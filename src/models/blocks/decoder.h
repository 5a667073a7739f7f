#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "models/blocks/attention.h"
#include "models/blocks/delta_net.h"
#include "models/blocks/feed_forward.h"
#include "models/family.h"

namespace benthic {

struct DecoderOptions {
  AttentionOptions attention;
  // With these, the layers that read_recurrent_layers() names have a delta net in place of attention.
  std::optional<DeltaNetOptions> delta_nets;
  // With these, every layer has experts in place of a GatedFeedForward.
  std::optional<Experts::Shared> experts;
  std::string_view feed_forward_norm = "ffn_norm.weight";
};

// The pre-norm transformer that Llama made common.
std::unique_ptr<Network> load_decoder(Loader& load, const DecoderOptions& options);

// For Qwen's models in which most layers have a delta net, and the others gated attention.
DecoderOptions hybrid_decoder(std::optional<Experts::Shared> experts, const DeltaNetOptions& delta_nets = {});

}  // namespace benthic
