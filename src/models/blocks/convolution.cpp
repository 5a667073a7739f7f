#include "models/blocks/convolution.h"

#include <vector>

namespace benthic {
namespace {

// The file keeps each channel's taps together; the op wants a row for each tap.
Rows load_kernel(Loader& load, std::string_view name, size_t channels, size_t taps) {
  const std::vector<float> stored = load.floats(name, {static_cast<int64_t>(taps), static_cast<int64_t>(channels)});
  std::vector<float> transposed(stored.size());
  for (size_t channel = 0; channel < channels; ++channel) {
    for (size_t tap = 0; tap < taps; ++tap) transposed[tap * channels + channel] = stored[channel * taps + tap];
  }
  return load.constant(transposed, static_cast<int>(channels));
}

}  // namespace

CausalConvolution::CausalConvolution(Loader& load, std::string_view name, int channels, int taps, int dilation)
    : kernel_(load_kernel(load, name, channels, taps)),
      dilation_(dilation),
      history_(load.add_state(sizeof(float) * (taps - 1) * dilation * channels)) {}

Rows CausalConvolution::operator()(Step& step, Rows in) const {
  const Rows out = step.rows(in.width);
  step.backend().convolve(
      {.in = in, .kernel = kernel_, .dilation = dilation_, .history = step.bind(history_), .out = out});
  return out;
}

}  // namespace benthic
