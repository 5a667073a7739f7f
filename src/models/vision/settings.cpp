#include "models/vision/settings.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "models/settings.h"

namespace benthic {
namespace {

constexpr int kLargestPatch = 64;
constexpr int kLargestMerge = 4;
constexpr int kLargestEncoderWidth = 1 << 16;
// Those of every published model. llama.cpp's converter does not record them.
constexpr int kUsualLeastTokens = 64;
constexpr int kUsualMostTokens = 16384;

void check_kind(const Metadata& projector) {
  if (projector.text("general.architecture", "") != "clip") {
    fail(ErrorKind::invalid_argument, "{} is not a vision projector; --mmproj takes the model's mmproj GGUF file",
         projector.origin());
  }
  const std::string kind = projector.text("clip.projector_type", projector.text("clip.vision.projector_type", "none"));
  if (kind != "qwen3vl_merger") {
    fail(ErrorKind::unsupported, "{}: the projector type '{}' is not supported; benthic runs qwen3vl_merger",
         projector.origin(), excerpt(kind));
  }
}

std::array<float, 3> read_channels(const Metadata& keys, std::string_view key, double above) {
  const std::vector<double> values = keys.numbers(key);
  if (values.size() != 3 || !std::ranges::all_of(values, [&](double value) { return value > above && value < 1e6; })) {
    fail_as_inconsistent(keys, fmt::format("{} is {}, and should be a number above {} for each of three colours", key,
                                           keys.at(key).describe(), above));
  }
  return {static_cast<float>(values[0]), static_cast<float>(values[1]), static_cast<float>(values[2])};
}

std::vector<int> read_taps(const Metadata& keys, int layers) {
  std::vector<int> taps;
  if (!keys.contains("is_deepstack_layers")) return taps;
  const std::vector<int64_t> flags = keys.integers("is_deepstack_layers");
  for (int layer = 0; layer < std::min<int64_t>(layers, std::ssize(flags)); ++layer) {
    if (flags[layer] != 0) taps.push_back(layer);
  }
  return taps;
}

}  // namespace

VisionSettings read_vision_settings(const Metadata& projector) {
  check_kind(projector);
  const Metadata keys = projector.under("clip.vision.");
  VisionSettings vision{
      .layers = read_count(keys, "block_count", kMostLayers),
      .hidden = read_count(keys, "embedding_length", kLargestEncoderWidth),
      .heads = read_count(keys, "attention.head_count", kMostHeads),
      .feed_forward = read_count(keys, "feed_forward_length"),
      .patch = read_count(keys, "patch_size", kLargestPatch),
      .merge = read_count_or(keys, "spatial_merge_size", 2, kLargestMerge),
      .text_hidden = read_count(keys, "projection_dim", kLargestEncoderWidth),
      .epsilon = static_cast<float>(read_positive(keys, "attention.layer_norm_epsilon")),
      .mean = read_channels(keys, "image_mean", -1),
      .deviation = read_channels(keys, "image_std", 0),
  };
  vision.position_grid = read_count(keys, "image_size", kLargestHead) / vision.patch;
  vision.taps = read_taps(keys, vision.layers);
  const int token_area = vision.token_pixels() * vision.token_pixels();
  vision.least_area = read_count_or(keys, "image_min_pixels", kUsualLeastTokens * token_area, kLongestContext);
  vision.most_area = read_count_or(keys, "image_max_pixels", kUsualMostTokens * token_area, kLongestContext);
  if (vision.hidden % (4 * vision.heads) != 0) {
    fail_as_inconsistent(keys, fmt::format("embedding_length ({}) does not give {} heads of a multiple of 4 values",
                                           vision.hidden, vision.heads));
  }
  if (vision.position_grid == 0) fail_as_inconsistent(keys, "image_size is smaller than patch_size");
  return vision;
}

}  // namespace benthic
