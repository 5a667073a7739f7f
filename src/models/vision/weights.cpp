#include "models/vision/weights.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/log.h"

namespace benthic {

VisionWeights::VisionWeights(WeightLoader& load, const VisionSettings& vision) {
  const int hidden = vision.hidden;
  const int merged = hidden * vision.token_patches();
  const auto linear = [&](const std::string& name, int columns, int rows) {
    return Linear{load.matrix(name + ".weight", columns, rows), load.vector(name + ".bias", rows)};
  };
  const auto norm = [&](const std::string& name, int width) {
    return Norm{load.vector(name + ".weight", width), load.vector(name + ".bias", width)};
  };

  // The two halves are for two frames of a video. An image is both, so their sum serves.
  const std::vector<int64_t> shape{vision.patch, vision.patch, 3, hidden};
  std::vector<float> sum = load.floats("v.patch_embd.weight", shape);
  std::ranges::transform(sum, load.floats("v.patch_embd.weight.1", shape), sum.begin(), std::plus());
  patch_embedding = {load.constant_matrix(sum, 3 * vision.patch * vision.patch),
                     load.vector("v.patch_embd.bias", hidden)};
  positions = load.floats("v.position_embd.weight", {hidden, int64_t{vision.position_grid} * vision.position_grid});

  for (int layer = 0; layer < vision.layers; ++layer) {
    const std::string name = fmt::format("v.blk.{}.", layer);
    blocks.push_back({
        .attention_norm = norm(name + "ln1", hidden),
        .queries_keys_values = linear(name + "attn_qkv", hidden, 3 * hidden),
        .output = linear(name + "attn_out", hidden, hidden),
        .feed_forward = {norm(name + "ln2", hidden), linear(name + "ffn_up", hidden, vision.feed_forward),
                         linear(name + "ffn_down", vision.feed_forward, hidden)},
    });
  }
  for (const int layer : vision.taps) {
    const std::string name = fmt::format("v.deepstack.{}.", layer);
    blocks[layer].deepstack = {norm(name + "norm", merged), linear(name + "fc1", merged, merged),
                               linear(name + "fc2", merged, vision.text_hidden)};
  }
  merger = {norm("v.post_ln", hidden), linear("mm.0", merged, merged), linear("mm.2", merged, vision.text_hidden)};

  for (const Tensor& tensor : load.checkpoint().tensors) {
    if (load.is_used(tensor.name)) continue;
    fail(ErrorKind::unsupported,
         "{}: the tensor {} has no place in a vision encoder of {} layers; the file is damaged, or a variant that "
         "benthic does not support",
         load.checkpoint().path.string(), excerpt(tensor.name), vision.layers);
  }
  storage = load.take_weights();
}

}  // namespace benthic
