#include "models/import/hybrid.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "models/blocks/delta_net.h"
#include "models/import/transforms.h"

namespace benthic {
namespace {

void import_delta_net_sizes(Importer& importer) {
  importer.assume("linear_conv_kernel_dim", 4);
  importer.assume("linear_key_head_dim", 128);
  importer.assume("linear_value_head_dim", 128);
  importer.assume("linear_num_key_heads", 16);
  importer.assume("linear_num_value_heads", 32);
  importer.copy_count("linear_conv_kernel_dim", "ssm.conv_kernel", kMostTaps);
  importer.copy_count("linear_num_key_heads", "ssm.group_count", kMostHeads);
  const int heads = importer.copy_count("linear_num_value_heads", "ssm.time_step_rank", kMostHeads);
  const int head_size = importer.copy_count("linear_key_head_dim", "ssm.state_size", kLargestHead);
  if (read_count(importer.config(), "linear_value_head_dim") != head_size) {
    importer.unsupported("a linear_value_head_dim other than linear_key_head_dim");
  }
  importer.set_count("ssm.inner_size", heads * head_size);
}

// Older readers know only the interval, so a list is written only for layers that follow none.
void import_layer_types(Importer& importer) {
  const Metadata& config = importer.config();
  if (!config.contains("layer_types")) {
    importer.set_count("full_attention_interval", read_count_or(config, "full_attention_interval", 4, kMostLayers));
    return;
  }
  const StringList& types = config.texts("layer_types");
  const int layers = importer.dimensions().layers;
  if (types.size() != static_cast<size_t>(layers)) {
    fail_as_inconsistent(config,
                         fmt::format("layer_types has {} entries, but num_hidden_layers is {}", types.size(), layers));
  }
  std::vector<bool> recurrent(layers);
  for (int layer = 0; layer < layers; ++layer) {
    const std::string_view type = types[layer];
    recurrent[layer] = type == "linear_attention";
    if (!recurrent[layer] && type != "full_attention" && type != "indexed_attention" &&
        type != "qwen_sparse_attention") {
      importer.unsupported(fmt::format("\"{}\" among its layer_types", excerpt(type)));
    }
  }
  const auto leading = static_cast<int>(std::find(recurrent.begin(), recurrent.end(), false) - recurrent.begin());
  importer.set_count("full_attention_interval", std::min(leading + 1, kMostLayers));
  if (read_recurrent_layers(importer.settings()) != recurrent) importer.set("attention.recurrent_layers", recurrent);
}

// Orders an axis on which the value heads start at `first` and take `head_width` places each.
IndexMap value_head_order(const DeltaNetSizes& size, ValueHeads heads, int64_t first, int64_t head_width) {
  return [=](int64_t index) {
    if (index < first || heads == ValueHeads::as_published) return index;
    const int64_t head = (index - first) / head_width;
    const int64_t source_head = head % size.key_heads * (size.value_heads / size.key_heads) + head / size.key_heads;
    return index + (source_head - head) * head_width;
  };
}

std::string delta_net_tensor(int layer, std::string_view name) {
  return source_tensor(layer, fmt::format("linear_attn.{}", name));
}

}  // namespace

void import_hybrid_settings(Importer& importer) {
  importer.assume("head_dim", 256);
  import_dimensions(importer);
  require_activation(importer, "hidden_act", "silu");
  import_rope(importer, rope_parameters(importer));
  import_delta_net_sizes(importer);
  import_layer_types(importer);
}

void import_hybrid_rope_sections(Importer& importer) {
  import_rope_sections(importer, rope_parameters(importer), {11, 11, 10});
}

void import_delta_net_core(Importer& importer, int layer, ValueHeads heads) {
  const DeltaNetSizes size = read_delta_net_sizes(importer.settings());
  const auto source = [&](std::string_view name) { return delta_net_tensor(layer, name); };
  const auto put = [&](std::string_view name, Tensor tensor) {
    importer.put(layer_tensor(layer, name), std::move(tensor));
  };
  const auto per_head = [&](std::string_view name) {
    return reorder_columns(importer.take(source(name), {size.value_heads}), value_head_order(size, heads, 0, 1));
  };

  const Tensor kernel = take_convolution(importer, source("conv1d.weight"), size.channels(), size.taps);
  put("ssm_conv1d.weight",
      pick_rows(kernel, kernel.shape, value_head_order(size, heads, int64_t{2} * size.key_width(), size.head_size)));
  put("ssm_dt.bias", per_head("dt_bias"));
  put("ssm_a", map_values(per_head("A_log"), [](float log) { return static_cast<float>(-std::exp(double{log})); }));
  import_norm(importer, source("norm.weight"), layer_tensor(layer, "ssm_norm.weight"), size.head_size,
              NormWeights::plain);
  const Tensor output = importer.take(source("out_proj.weight"), {size.value_width(), importer.dimensions().hidden});
  // Left alone, it can run from its file.
  put("ssm_out.weight", heads == ValueHeads::as_published
                            ? output
                            : reorder_columns(output, value_head_order(size, heads, 0, size.head_size)));
}

void import_delta_net(Importer& importer, int layer) {
  const DeltaNetSizes size = read_delta_net_sizes(importer.settings());
  const int hidden = importer.dimensions().hidden;
  // The value heads are the last rows of each projection.
  const auto import_projection = [&](std::string_view source, std::string_view name, int rows, int head_rows) {
    const IndexMap order =
        value_head_order(size, ValueHeads::interleaved, rows - size.value_heads * head_rows, head_rows);
    const Tensor weight = importer.take(delta_net_tensor(layer, source), {hidden, rows});
    importer.put(layer_tensor(layer, name), pick_rows(weight, weight.shape, order));
  };
  import_projection("in_proj_qkv.weight", "attn_qkv.weight", size.channels(), size.head_size);
  import_projection("in_proj_z.weight", "attn_gate.weight", size.value_width(), size.head_size);
  import_projection("in_proj_a.weight", "ssm_alpha.weight", size.value_heads, 1);
  import_projection("in_proj_b.weight", "ssm_beta.weight", size.value_heads, 1);
  import_delta_net_core(importer, layer, ValueHeads::interleaved);
}

void import_token_mixer(Importer& importer, int layer, const LayerImport& delta_net) {
  if (read_recurrent_layers(importer.settings())[layer]) {
    delta_net(importer, layer);
  } else {
    import_attention(importer, layer, {.norms = NormWeights::one_plus, .output_gate = true});
  }
}

Tensor take_convolution(Importer& importer, std::string_view source, int channels, int taps) {
  return as_f32(reshaped(importer.take(source, {taps, 1, channels}), {taps, channels}));
}

void import_hybrid_decoder(Importer& importer, const LayerImport& feed_forward, const LayerImport& delta_net) {
  import_decoder(importer,
                 {.token_mixer = [&](Importer& from, int layer) { import_token_mixer(from, layer, delta_net); },
                  .feed_forward = feed_forward,
                  .norms = NormWeights::one_plus,
                  .feed_forward_norm = "post_attention_norm"});
}

}  // namespace benthic
