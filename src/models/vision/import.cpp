#include "models/vision/import.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "models/import/transforms.h"
#include "models/settings.h"
#include "models/vision/settings.h"

namespace benthic {
namespace {

constexpr std::string_view kPatchWeight = "patch_embed.proj.weight";
// The patch embedding reads two frames of a video, and an image stands for both.
constexpr int kFrames = 2;

Value as_count(int64_t count) { return static_cast<uint32_t>(count); }

// Settings that the mmproj format has no key for.
void refuse_variants(const Metadata& config) {
  const std::string activation = config.text("hidden_act", "gelu_pytorch_tanh");
  if (activation != "gelu_pytorch_tanh") {
    fail_as_unsupported(config, fmt::format("the activation '{}' in its vision encoder", excerpt(activation)));
  }
  if (config.number("rope_parameters.rope_theta", 10000) != 10000) {
    fail_as_unsupported(config, "a rope_theta other than 10000 in its vision encoder");
  }
}

std::vector<bool> tapped_layers(const Metadata& config, int layers, bool has_deepstack) {
  std::vector<bool> tapped(layers);
  if (!has_deepstack) return tapped;
  constexpr std::string_view kKey = "deepstack_visual_indexes";
  int64_t last = -1;
  for (const int64_t layer : config.contains(kKey) ? config.integers(kKey) : std::vector<int64_t>{8, 16, 24}) {
    if (layer <= last || layer >= layers) {
      fail_as_inconsistent(config, fmt::format("{} must rise, and stay below the depth, {}", kKey, layers));
    }
    tapped[layer] = true;
    last = layer;
  }
  return tapped;
}

void import_encoder_settings(const Metadata& config, bool has_deepstack, Metadata& out) {
  refuse_variants(config);
  const int layers = read_count_or(config, "depth", 27, kMostLayers);
  const int patch = read_count_or(config, "patch_size", 16, kLargestHead);
  const auto grid = static_cast<int>(std::sqrt(read_count_or(config, "num_position_embeddings", 2304)));
  out.set("general.architecture", "clip");
  out.set("general.type", "mmproj");
  out.set("clip.has_vision_encoder", true);
  out.set("clip.projector_type", "qwen3vl_merger");
  out.set("clip.use_gelu", true);
  out.set("clip.vision.block_count", as_count(layers));
  out.set("clip.vision.embedding_length", as_count(read_count_or(config, "hidden_size", 1152)));
  out.set("clip.vision.feed_forward_length", as_count(read_count_or(config, "intermediate_size", 4304)));
  out.set("clip.vision.attention.head_count", as_count(read_count_or(config, "num_heads", 16)));
  out.set("clip.vision.attention.layer_norm_epsilon", 1e-6F);
  out.set("clip.vision.patch_size", as_count(patch));
  out.set("clip.vision.image_size", as_count(int64_t{grid} * patch));
  out.set("clip.vision.spatial_merge_size", as_count(read_count_or(config, "spatial_merge_size", 2)));
  out.set("clip.vision.projection_dim", as_count(read_count_or(config, "out_hidden_size", 3584)));
  out.set("clip.vision.is_deepstack_layers", tapped_layers(config, layers, has_deepstack));
}

void import_processor_settings(const Metadata& processor, Metadata& out) {
  for (const std::string_view key : {"image_mean", "image_std"}) {
    const std::vector<double> values = processor.contains(key) ? processor.numbers(key) : std::vector(3, 0.5);
    out.set(fmt::format("clip.vision.{}", key), std::vector<float>(values.begin(), values.end()));
  }
  const auto copy_area = [&](std::string_view key, std::string_view older_key) {
    const int area =
        read_count_or(processor, older_key, read_count_or(processor, key, 0, kLongestContext), kLongestContext);
    if (area > 0) out.set(fmt::format("clip.vision.image_{}", older_key), as_count(area));
  };
  copy_area("size.shortest_edge", "min_pixels");
  copy_area("size.longest_edge", "max_pixels");
}

class TensorImport {
 public:
  TensorImport(const Checkpoint& source, std::string prefix, TensorList& out)
      : source_(source), prefix_(std::move(prefix)), out_(out) {}

  void add_all(const VisionSettings& vision) {
    add_patch_embedding(vision);
    add("v.position_embd.weight", as_f32(source_.tensor(prefix_ + "pos_embed.weight")));
    for (int layer = 0; layer < vision.layers; ++layer) {
      const std::string from = fmt::format("blocks.{}.", layer);
      const std::string to = fmt::format("v.blk.{}.", layer);
      add_pair(from + "norm1", to + "ln1");
      add_pair(from + "attn.qkv", to + "attn_qkv");
      add_pair(from + "attn.proj", to + "attn_out");
      add_pair(from + "norm2", to + "ln2");
      add_pair(from + "mlp.linear_fc1", to + "ffn_up");
      add_pair(from + "mlp.linear_fc2", to + "ffn_down");
    }
    for (size_t tap = 0; tap < vision.taps.size(); ++tap) {
      const std::string to = fmt::format("v.deepstack.{}.", vision.taps[tap]);
      add_merger(fmt::format("deepstack_merger_list.{}.", tap), to + "norm", to + "fc1", to + "fc2");
    }
    add_merger("merger.", "v.post_ln", "mm.0", "mm.2");
  }

 private:
  void add(std::string name, Tensor tensor) {
    if (tensor.shape.size() == 1) tensor = as_f32(tensor);
    tensor.name = std::move(name);
    out_.add(std::move(tensor));
  }

  void add_pair(const std::string& from, const std::string& to) {
    for (const char* part : {".weight", ".bias"}) add(to + part, source_.tensor(prefix_ + from + part));
  }

  void add_merger(const std::string& from, const std::string& norm, const std::string& up, const std::string& down) {
    add_pair(from + "norm", norm);
    add_pair(from + "linear_fc1", up);
    add_pair(from + "linear_fc2", down);
  }

  void add_patch_embedding(const VisionSettings& vision) {
    const int patch = vision.patch;
    const Tensor& both = source_.tensor(prefix_ + std::string(kPatchWeight), {patch, patch, kFrames, 3, vision.hidden});
    for (int frame = 0; frame < kFrames; ++frame) {
      const auto source_row = [=](int64_t row) { return (row / patch * kFrames + frame) * patch + row % patch; };
      add(frame == 0 ? "v.patch_embd.weight" : "v.patch_embd.weight.1",
          as_f32(pick_rows(both, {patch, patch, 3, vision.hidden}, source_row)));
    }
    add("v.patch_embd.bias", source_.tensor(prefix_ + "patch_embed.proj.bias"));
  }

  const Checkpoint& source_;
  std::string prefix_;
  TensorList& out_;
};

}  // namespace

std::optional<Checkpoint> import_projector(const Checkpoint& checkpoint, const Metadata& processor) {
  const auto has = [&](const std::string& name) { return checkpoint.tensors.find(name) != nullptr; };
  const std::string prefix = has("visual.pos_embed.weight") ? "visual." : "model.visual.";
  if (!has(prefix + "pos_embed.weight")) return std::nullopt;

  Checkpoint projector{
      .path = checkpoint.path, .metadata = Metadata(checkpoint.metadata.origin()), .files = checkpoint.files};
  import_encoder_settings(checkpoint.metadata.under("vision_config."),
                          has(prefix + "deepstack_merger_list.0.norm.weight"), projector.metadata);
  import_processor_settings(processor, projector.metadata);
  TensorImport(checkpoint, prefix, projector.tensors).add_all(read_vision_settings(projector.metadata));
  return projector;
}

}  // namespace benthic
