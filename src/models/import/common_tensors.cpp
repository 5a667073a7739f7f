#include "base/error.h"
#include "models/import/common.h"
#include "models/import/transforms.h"

namespace benthic {
namespace {

// A projection's weight, and its bias if it has one. `source_row`, if there is one, reorders the outputs.
void import_projection(Importer& importer, int layer, std::string_view source, std::string_view name, int columns,
                       int rows, const IndexMap& source_row = {}) {
  const std::string from = source_tensor(layer, source);
  const std::string to = layer_tensor(layer, name);
  const Tensor weight = importer.take(from + ".weight", {columns, rows});
  importer.put(to + ".weight", source_row ? pick_rows(weight, weight.shape, source_row) : weight);
  if (!importer.has(from + ".bias")) return;
  const Tensor bias = importer.take(from + ".bias", {rows});
  importer.put(to + ".bias", source_row ? reorder_columns(bias, source_row) : bias);
}

void import_gated(Importer& importer, int layer, const std::string& source, const std::string& suffix, int width) {
  const int hidden = importer.dimensions().hidden;
  import_projection(importer, layer, source + ".gate_proj", "ffn_gate" + suffix, hidden, width);
  import_projection(importer, layer, source + ".up_proj", "ffn_up" + suffix, hidden, width);
  import_projection(importer, layer, source + ".down_proj", "ffn_down" + suffix, width, hidden);
}

Tensor stack_experts(Importer& importer, int layer, std::string_view projection, int columns, int rows, int count) {
  std::vector<Tensor> parts;
  for (int expert = 0; expert < count; ++expert) {
    const std::string name = source_tensor(layer, fmt::format("mlp.experts.{}.{}.weight", expert, projection));
    parts.push_back(importer.take(name, {columns, rows}));
  }
  return join_rows(std::move(parts), {columns, rows, count});
}

// Qwen3-VL publishes its experts transposed. As in transformers, only the shape tells.
Tensor take_stack(Importer& importer, const std::string& name, int columns, int rows, int count) {
  const Tensor* stored = importer.find(name);
  if (stored != nullptr && columns != rows && stored->shape == std::vector<int64_t>{rows, columns, count}) {
    return transposed(importer.take(name));
  }
  return importer.take(name, {columns, rows, count});
}

}  // namespace

void import_embeddings(Importer& importer) {
  const std::vector<int64_t> shape{importer.dimensions().hidden, importer.settings().integer("vocab_size")};
  importer.put("token_embd.weight", importer.take("embed_tokens.weight", shape));
  if (!importer.config().flag("tie_word_embeddings", !importer.has("lm_head.weight"))) {
    importer.put("output.weight", importer.take("lm_head.weight", shape));
  } else if (importer.has("lm_head.weight")) {
    importer.take("lm_head.weight", shape);
  }
}

void import_norm(Importer& importer, std::string_view source, std::string_view name, int width, NormWeights weights) {
  const Tensor weight = importer.take(source, {width});
  importer.put(name, weights == NormWeights::one_plus ? plus_one(weight) : weight);
}

void import_layer_norm(Importer& importer, int layer, std::string_view source, std::string_view name,
                       NormWeights weights) {
  import_norm(importer, source_tensor(layer, source) + ".weight", layer_tensor(layer, name) + ".weight",
              importer.dimensions().hidden, weights);
}

void import_attention(Importer& importer, int layer, const AttentionImport& options) {
  const Dimensions size = importer.dimensions();
  const int head = size.head_size;
  IndexMap order;
  if (options.adjacent_pairs) {
    if (head % 2 != 0) fail_as_inconsistent(importer.config(), fmt::format("head_dim ({}) is odd", head));
    order = [head](int64_t row) { return row - row % head + row % 2 * (head / 2) + row % head / 2; };
  }
  const int query_rows = size.heads * head * (options.output_gate ? 2 : 1);
  import_projection(importer, layer, "self_attn.q_proj", "attn_q", size.hidden, query_rows, order);
  import_projection(importer, layer, "self_attn.k_proj", "attn_k", size.hidden, size.kv_heads * head, order);
  import_projection(importer, layer, "self_attn.v_proj", "attn_v", size.hidden, size.kv_heads * head);
  import_projection(importer, layer, "self_attn.o_proj", "attn_output", size.heads * head, size.hidden);

  const std::string query_norm = source_tensor(layer, "self_attn.q_norm.weight");
  const std::string key_norm = source_tensor(layer, "self_attn.k_norm.weight");
  if (!importer.has(query_norm) && !importer.has(key_norm)) return;
  import_norm(importer, query_norm, layer_tensor(layer, "attn_q_norm.weight"), head, options.norms);
  import_norm(importer, key_norm, layer_tensor(layer, "attn_k_norm.weight"), head, options.norms);
}

void import_feed_forward(Importer& importer, int layer) {
  import_gated(importer, layer, "mlp", "", read_count(importer.config(), "intermediate_size"));
}

void import_experts(Importer& importer, int layer) {
  const Metadata& settings = importer.settings();
  const int hidden = importer.dimensions().hidden;
  const int count = read_count(settings, "expert_count");
  const int width = read_count(settings, "expert_feed_forward_length");
  const auto put = [&](std::string_view name, Tensor tensor) {
    importer.put(layer_tensor(layer, name), std::move(tensor));
  };
  put("ffn_gate_inp.weight", as_f32(importer.take(source_tensor(layer, "mlp.gate.weight"), {hidden, count})));

  const std::string fused_name = source_tensor(layer, "mlp.experts.gate_up_proj");
  const std::string down_name = source_tensor(layer, "mlp.experts.down_proj");
  if (importer.has(fused_name) || importer.has(down_name)) {
    // llama.cpp reads the fused form for only some families.
    const Tensor fused = take_stack(importer, fused_name, hidden, 2 * width, count);
    const auto half_from = [&](int first) {
      return pick_rows(fused, {hidden, width, count}, [=](int64_t row) { return row + row / width * width + first; });
    };
    put("ffn_gate_exps.weight", half_from(0));
    put("ffn_up_exps.weight", half_from(width));
    put("ffn_down_exps.weight", take_stack(importer, down_name, width, hidden, count));
  } else {
    put("ffn_gate_exps.weight", stack_experts(importer, layer, "gate_proj", hidden, width, count));
    put("ffn_up_exps.weight", stack_experts(importer, layer, "up_proj", hidden, width, count));
    put("ffn_down_exps.weight", stack_experts(importer, layer, "down_proj", width, hidden, count));
  }

  if (!settings.contains("expert_shared_feed_forward_length")) return;
  put("ffn_gate_inp_shexp.weight", importer.take(source_tensor(layer, "mlp.shared_expert_gate.weight"), {hidden}));
  import_gated(importer, layer, "mlp.shared_expert", "_shexp",
               read_count(settings, "expert_shared_feed_forward_length"));
}

void import_decoder(Importer& importer, const DecoderImport& parts) {
  const Dimensions size = importer.dimensions();
  import_embeddings(importer);
  for (int layer = 0; layer < size.layers; ++layer) {
    import_layer_norm(importer, layer, "input_layernorm", "attn_norm", parts.norms);
    parts.token_mixer(importer, layer);
    import_layer_norm(importer, layer, "post_attention_layernorm", parts.feed_forward_norm, parts.norms);
    parts.feed_forward(importer, layer);
  }
  import_norm(importer, "norm.weight", "output_norm.weight", size.hidden, parts.norms);
}

}  // namespace benthic
