#pragma once

#include <string_view>

#include "models/loader.h"
#include "models/step.h"

namespace benthic {

// A causal depthwise convolution over tokens, followed by SiLU.
class CausalConvolution {
 public:
  CausalConvolution(Loader& load, std::string_view name, int channels, int taps, int dilation = 1);

  // Into new rows.
  Rows operator()(Step& step, Rows in) const;

 private:
  Rows kernel_;  // [taps, channels]
  int dilation_;
  StateStore history_;
};

}  // namespace benthic
