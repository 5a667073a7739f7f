#include "models/vision/weights.h"

#include "base/error.h"
#include "base/log.h"
#include "models/import/rearrange.h"
#include "models/import/transforms.h"

namespace benthic {
namespace {

// The patch embedding's two halves are for two frames of a video. An image is both, so their sum serves.
Checkpoint with_frames_summed(Checkpoint projector, const VisionSettings& vision) {
  const std::vector<std::string> halves{"v.patch_embd.weight", "v.patch_embd.weight.1"};
  const std::vector<int64_t> shape{vision.patch, vision.patch, 3, vision.hidden};
  const Tensor sum = sum_of(projector.tensor(halves[0], shape), projector.tensor(halves[1], shape));
  replace_tensors(projector, halves, {reshaped(sum, {int64_t{3} * vision.patch * vision.patch, vision.hidden})});
  return projector;
}

}  // namespace

VisionWeights::VisionWeights(const Checkpoint& projector, const VisionSettings& vision, Backend& backend,
                             WeightLoader::Mode mode) {
  const Checkpoint summed = with_frames_summed(projector, vision);
  WeightLoader load(summed, backend, Placement::packed, mode);
  const int hidden = vision.hidden;
  const int merged = hidden * vision.token_patches();
  const auto linear = [&](const std::string& name, int columns, int rows) {
    return Linear{load.matrix(name + ".weight", columns, rows), load.vector(name + ".bias", rows)};
  };
  const auto norm = [&](const std::string& name, int width) {
    return Norm{load.vector(name + ".weight", width), load.vector(name + ".bias", width)};
  };

  patch_embedding = linear("v.patch_embd", 3 * vision.patch * vision.patch, hidden);
  const Tensor table =
      load.table("v.position_embd.weight", hidden, int64_t{vision.position_grid} * vision.position_grid, 0);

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
  bytes = load.counts().resident_bytes + sizeof(float) * table.columns() * table.rows();
  if (mode == WeightLoader::Mode::plan) return;
  positions = table.floats();
  backend.finish();
}

}  // namespace benthic
