#pragma once

#include <string>
#include <string_view>

#include "formats/metadata.h"

// Checked readers of hyperparameters, for GGUF keys and for config.json.

namespace benthic {

// Far beyond any published model, and small enough that no width made from them overflows an int.
inline constexpr int kMostLayers = 1024;
inline constexpr int kMostHeads = 1024;
inline constexpr int kLargestHead = 4096;
inline constexpr int kMostExperts = 1 << 14;
inline constexpr int kLargestWidth = 1 << 24;
inline constexpr int kLongestContext = 1 << 30;

// A whole number from 1 to `highest`.
int read_count(const Metadata& settings, std::string_view key, int highest = kLargestWidth);
// The fallback is returned unchecked.
int read_count_or(const Metadata& settings, std::string_view key, int fallback, int highest = kLargestWidth);
// A sliding window in tokens, or 0 if there is none.
int read_window(const Metadata& settings, std::string_view key);
// A finite number above zero.
double read_positive(const Metadata& settings, std::string_view key);
double read_positive_or(const Metadata& settings, std::string_view key, double fallback);

// For settings that contradict each other. The problem names their keys and values.
[[noreturn]] void fail_as_inconsistent(const Metadata& settings, std::string_view problem);
// For a sound model with a feature that benthic lacks.
[[noreturn]] void fail_as_unsupported(const Metadata& settings, std::string_view feature);

// The sizes that every family has.
struct Dimensions {
  int layers = 0;  // without those for multi-token prediction
  int hidden = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  int context = 0;
  float epsilon = 0;         // of the RMS norms
  int deepstack_layers = 0;  // the first layers, to whose output an image adds
};

// `settings` holds the keys under the architecture's name.
Dimensions read_dimensions(const Metadata& settings);

// Such as "blk.3.attn_q.weight".
std::string layer_tensor(int layer, std::string_view name);

}  // namespace benthic
