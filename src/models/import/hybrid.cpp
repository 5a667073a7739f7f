#include "models/import/hybrid.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "models/blocks/delta_net.h"
#include "models/import/common.h"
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

// In transformers, neighbouring value heads share a key head; in GGUF, value head h has key head h mod key_heads. This
// maps an axis on which the value heads start at `first` and take `head_width` places each.
IndexMap value_head_order(const DeltaNetSizes& size, int64_t first, int64_t head_width) {
  return [=](int64_t index) {
    if (index < first) return index;
    const int64_t head = (index - first) / head_width;
    const int64_t source_head = head % size.key_heads * (size.value_heads / size.key_heads) + head / size.key_heads;
    return index + (source_head - head) * head_width;
  };
}

void import_delta_net(Importer& importer, int layer) {
  const DeltaNetSizes size = read_delta_net_sizes(importer.settings());
  const int hidden = importer.dimensions().hidden;
  const IndexMap channel_order = value_head_order(size, int64_t{2} * size.key_width(), size.head_size);
  const IndexMap value_order = value_head_order(size, 0, size.head_size);
  const IndexMap head_order = value_head_order(size, 0, 1);

  const auto source = [&](std::string_view name) { return source_tensor(layer, fmt::format("linear_attn.{}", name)); };
  const auto put = [&](std::string_view name, Tensor tensor) {
    importer.put(layer_tensor(layer, name), std::move(tensor));
  };
  const auto projection = [&](std::string_view name, int rows, const IndexMap& order) {
    return pick_rows(importer.take(source(name), {hidden, rows}), {hidden, rows}, order);
  };
  const auto per_head = [&](std::string_view name) {
    return reorder_columns(importer.take(source(name), {size.value_heads}), head_order);
  };

  put("attn_qkv.weight", projection("in_proj_qkv.weight", size.channels(), channel_order));
  put("attn_gate.weight", projection("in_proj_z.weight", size.value_width(), value_order));
  put("ssm_alpha.weight", projection("in_proj_a.weight", size.value_heads, head_order));
  put("ssm_beta.weight", projection("in_proj_b.weight", size.value_heads, head_order));
  const Tensor kernel = take_convolution(importer, source("conv1d.weight"), size.channels(), size.taps);
  put("ssm_conv1d.weight", pick_rows(kernel, kernel.shape, channel_order));
  put("ssm_dt.bias", per_head("dt_bias"));
  put("ssm_a", map_values(per_head("A_log"), [](float log) { return static_cast<float>(-std::exp(double{log})); }));
  import_norm(importer, source("norm.weight"), layer_tensor(layer, "ssm_norm.weight"), size.head_size,
              NormWeights::plain);
  put("ssm_out.weight",
      reorder_columns(importer.take(source("out_proj.weight"), {size.value_width(), hidden}), value_order));
}

}  // namespace

void import_hybrid_settings(Importer& importer) {
  importer.assume("head_dim", 256);
  import_dimensions(importer);
  require_activation(importer, "hidden_act", "silu");
  const Metadata rope = rope_parameters(importer);
  import_rope(importer, rope);
  import_rope_sections(importer, rope, {11, 11, 10});
  import_delta_net_sizes(importer);
  import_layer_types(importer);
}

void import_token_mixer(Importer& importer, int layer) {
  if (read_recurrent_layers(importer.settings())[layer]) {
    import_delta_net(importer, layer);
  } else {
    import_attention(importer, layer, {.norms = NormWeights::one_plus, .output_gate = true});
  }
}

Tensor take_convolution(Importer& importer, std::string_view source, int channels, int taps) {
  return as_f32(reshaped(importer.take(source, {taps, 1, channels}), {taps, channels}));
}

void import_hybrid_decoder(Importer& importer, void (*feed_forward)(Importer&, int)) {
  const Dimensions size = importer.dimensions();
  import_embeddings(importer);
  import_norm(importer, "norm.weight", "output_norm.weight", size.hidden, NormWeights::one_plus);
  for (int layer = 0; layer < size.layers; ++layer) {
    import_layer_norm(importer, layer, "input_layernorm", "attn_norm", NormWeights::one_plus);
    import_token_mixer(importer, layer);
    import_layer_norm(importer, layer, "post_attention_layernorm", "post_attention_norm", NormWeights::one_plus);
    feed_forward(importer, layer);
  }
}

}  // namespace benthic
