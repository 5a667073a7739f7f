#include "models/settings.h"

#include <cmath>

#include "base/error.h"

namespace benthic {

int read_count(const Metadata& settings, std::string_view key, int highest) {
  return static_cast<int>(settings.integer_between(key, 1, highest));
}

int read_count_or(const Metadata& settings, std::string_view key, int fallback, int highest) {
  return settings.contains(key) ? read_count(settings, key, highest) : fallback;
}

int read_window(const Metadata& settings, std::string_view key) {
  return settings.contains(key) ? static_cast<int>(settings.integer_between(key, 0, kLongestContext)) : 0;
}

double read_positive(const Metadata& settings, std::string_view key) {
  const double value = settings.number(key);
  if (!std::isnormal(static_cast<float>(value)) || value < 0) {
    fail(ErrorKind::malformed, "{}: {} is {}, but must be a finite number above zero; get a sound copy of the model",
         settings.origin(), key, value);
  }
  return value;
}

double read_positive_or(const Metadata& settings, std::string_view key, double fallback) {
  return settings.contains(key) ? read_positive(settings, key) : fallback;
}

void fail_as_inconsistent(const Metadata& settings, std::string_view problem) {
  fail(ErrorKind::malformed, "{}: {}; get a sound copy of the model", settings.origin(), problem);
}

void fail_as_unsupported(const Metadata& settings, std::string_view feature) {
  fail(ErrorKind::unsupported, "{}: the model uses {}, which benthic does not support; choose another model",
       settings.origin(), feature);
}

Dimensions read_dimensions(const Metadata& settings) {
  Dimensions size;
  size.layers = read_count(settings, "block_count", kMostLayers);
  if (settings.contains("nextn_predict_layers")) {
    size.layers -= static_cast<int>(settings.integer_between("nextn_predict_layers", 0, size.layers - 1));
  }
  size.hidden = read_count(settings, "embedding_length");
  size.heads = read_count(settings, "attention.head_count", kMostHeads);
  size.kv_heads = read_count_or(settings, "attention.head_count_kv", size.heads, kMostHeads);
  size.head_size = read_count_or(settings, "attention.key_length", size.hidden / size.heads, kLargestHead);
  size.context = read_count(settings, "context_length", kLongestContext);
  size.epsilon = static_cast<float>(read_positive(settings, "attention.layer_norm_rms_epsilon"));
  if (settings.contains("n_deepstack_layers")) {
    size.deepstack_layers = static_cast<int>(
        settings.integer_between("n_deepstack_layers", 0, std::min(size.layers, kLargestWidth / size.hidden) - 1));
  }

  if (size.heads % size.kv_heads != 0) {
    fail_as_inconsistent(settings, fmt::format("attention.head_count ({}) is not a multiple of "
                                               "attention.head_count_kv ({})",
                                               size.heads, size.kv_heads));
  }
  if (size.head_size == 0 || size.head_size > kLargestHead) {
    fail_as_inconsistent(settings, fmt::format("embedding_length ({}) over attention.head_count ({}) is no head size",
                                               size.hidden, size.heads));
  }
  const int value_size = read_count_or(settings, "attention.value_length", size.head_size, kLargestHead);
  if (value_size != size.head_size) {
    fail_as_inconsistent(settings, fmt::format("attention.value_length ({}) differs from attention.key_length ({})",
                                               value_size, size.head_size));
  }
  return size;
}

std::string layer_tensor(int layer, std::string_view name) { return fmt::format("blk.{}.{}", layer, name); }

}  // namespace benthic
