#pragma once

#include <optional>
#include <string_view>

#include "models/loader.h"
#include "models/step.h"

namespace benthic {

// down(activation(gate(x)) * up(x)), as wide as the key feed_forward_length says.
class GatedFeedForward {
 public:
  GatedFeedForward(Loader& load, int layer, Activation activation = Activation::silu);
  // The tensors are ffn_gate, ffn_up and ffn_down, each followed by `suffix`.
  GatedFeedForward(Loader& load, int layer, Activation activation, int width, std::string_view suffix);

  // Into new rows.
  Rows operator()(Step& step, Rows in) const;

 private:
  Activation activation_;
  const Matrix* gate_;
  const Matrix* up_;
  const Matrix* down_;
};

// Routed SwiGLU experts, with gate and up apart or fused.
class Experts {
 public:
  // `gated`: every token also goes through one more expert, weighed by the sigmoid of its own router row.
  enum class Shared { none, gated };

  Experts(Loader& load, int layer, Shared shared = Shared::none);

  // Into new rows.
  Rows operator()(Step& step, Rows in) const;

 private:
  Mixture mixture_;  // without its rows
  const Matrix* router_ = nullptr;
  const Matrix* shared_router_ = nullptr;
  std::optional<GatedFeedForward> shared_;
};

}  // namespace benthic
