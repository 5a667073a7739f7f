#pragma once

#include <vector>

#include "models/blocks/convolution.h"
#include "models/blocks/norm.h"
#include "models/blocks/projections.h"

namespace benthic {

struct DeltaNetSizes {
  int key_heads = 0;
  int value_heads = 0;
  int head_size = 0;
  int taps = 0;

  int key_width() const { return key_heads * head_size; }
  int value_width() const { return value_heads * head_size; }
  // Queries, keys and values, which the convolution mixes over time.
  int channels() const { return 2 * key_width() + value_width(); }
};

// These take the keys under the architecture's name, and throw if they contradict each other.
DeltaNetSizes read_delta_net_sizes(const Metadata& settings);
// For each layer, whether it is a delta net and not attention.
std::vector<bool> read_recurrent_layers(const Metadata& settings);

struct DeltaNetOptions {
  Activation output_gate = Activation::silu;
  // Value head h has key head h / (value_heads / key_heads), and not h mod key_heads.
  bool neighbours_share_keys = false;
};

// Linear attention by the gated delta rule.
class GatedDeltaNet {
 public:
  GatedDeltaNet(Loader& load, int layer, const DeltaNetOptions& options);

  // Into new rows of [tokens, hidden].
  Rows operator()(Step& step, Rows in) const;

 private:
  DeltaNetSizes size_;
  int hidden_;
  DeltaNetOptions options_;
  Projections inputs_;  // queries, keys, values, the output gate, beta, alpha
  CausalConvolution convolution_;
  Rows alpha_bias_;
  Rows decay_rate_;
  StateStore state_;
  RmsNorm norm_;
  const Matrix* output_;
};

}  // namespace benthic
