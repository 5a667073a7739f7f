// Qwen3-Next: three delta nets to one layer of gated attention, with routed experts and a shared one.
//
// Unlike Qwen3.5, it keeps transformers' order of value heads in GGUF too, and its delta nets' projections are grouped:
// each key head has its rows of every output together.

#include "models/blocks/decoder.h"
#include "models/import/common.h"
#include "models/import/hybrid.h"
#include "models/import/rearrange.h"
#include "models/import/transforms.h"

namespace benthic {
namespace {

std::unique_ptr<Network> load_qwen3next(Loader& load) {
  return load_decoder(load, hybrid_decoder(Experts::Shared::gated, {.neighbours_share_keys = true}));
}

// A tensor for each output, of which every one of `groups` has `heights[output]` rows in turn.
std::vector<Tensor> ungroup(const Tensor& grouped, int groups, std::initializer_list<int> heights) {
  const int64_t group_rows = grouped.rows() / groups;
  std::vector<Tensor> outputs;
  int64_t first = 0;
  for (const int64_t height : heights) {
    const auto source_row = [=](int64_t row) { return row / height * group_rows + first + row % height; };
    outputs.push_back(pick_rows(grouped, {grouped.columns(), groups * height}, source_row));
    first += height;
  }
  return outputs;
}

// attn_qkv and attn_gate, from queries, keys, values and the output gate.
std::vector<Tensor> split_inputs(const Tensor& grouped, const DeltaNetSizes& size, int layer) {
  const int values = size.value_width() / size.key_heads;
  const std::vector<Tensor> parts = ungroup(grouped, size.key_heads, {size.head_size, size.head_size, values, values});
  return {named(layer_tensor(layer, "attn_qkv.weight"),
                join_rows({parts[0], parts[1], parts[2]}, {grouped.columns(), size.channels()})),
          named(layer_tensor(layer, "attn_gate.weight"), parts[3])};
}

// Every file has beta and alpha grouped in ssm_ba. The earliest also have the other projections grouped, in ssm_in.
void ungroup_projections(Checkpoint& checkpoint, const Metadata& settings) {
  const DeltaNetSizes size = read_delta_net_sizes(settings);
  const int hidden = read_dimensions(settings).hidden;
  const std::vector<bool> recurrent = read_recurrent_layers(settings);
  std::vector<std::string> grouped;
  std::vector<Tensor> parts;
  const auto take = [&](const std::string& name, int rows) {
    return checkpoint.tensor(grouped.emplace_back(name), {hidden, rows});
  };
  for (int layer = 0; layer < std::ssize(recurrent); ++layer) {
    if (!recurrent[layer]) continue;
    const int sharing = size.value_heads / size.key_heads;
    const Tensor both = take(layer_tensor(layer, "ssm_ba.weight"), 2 * size.value_heads);
    const std::vector<Tensor> rates = ungroup(both, size.key_heads, {sharing, sharing});
    parts.push_back(named(layer_tensor(layer, "ssm_beta.weight"), rates[0]));
    parts.push_back(named(layer_tensor(layer, "ssm_alpha.weight"), rates[1]));

    const std::string inputs = layer_tensor(layer, "ssm_in.weight");
    if (checkpoint.tensors.find(inputs) == nullptr) continue;
    for (const Tensor& part : split_inputs(take(inputs, size.channels() + size.value_width()), size, layer)) {
      parts.push_back(part);
    }
  }
  replace_tensors(checkpoint, grouped, parts);
}

void import_settings(Importer& importer) {
  importer.assume("partial_rotary_factor", 0.25);
  import_hybrid_settings(importer);
  import_expert_settings(importer);
}

void import_grouped_delta_net(Importer& importer, int layer) {
  const DeltaNetSizes size = read_delta_net_sizes(importer.settings());
  const auto take = [&](std::string_view name, int rows) {
    return importer.take(source_tensor(layer, name), {importer.dimensions().hidden, rows});
  };
  const Tensor inputs = take("linear_attn.in_proj_qkvz.weight", size.channels() + size.value_width());
  for (const Tensor& part : split_inputs(inputs, size, layer)) importer.put(part.name, part);
  importer.put(layer_tensor(layer, "ssm_ba.weight"), take("linear_attn.in_proj_ba.weight", 2 * size.value_heads));
  import_delta_net_core(importer, layer, ValueHeads::as_published);
}

void import_tensors(Importer& importer) { import_hybrid_decoder(importer, import_experts, import_grouped_delta_net); }

}  // namespace

Family qwen3next_family() {
  return {.names = {"qwen3next", {"qwen3_next"}, "Qwen3-Next-80B-A3B, Qwen3-Coder-Next"},
          .load = load_qwen3next,
          .import_settings = import_settings,
          .import_tensors = import_tensors,
          .rearrange = ungroup_projections,
          .fragile_tensors = {{"ssm_ba.", Fragile::Keep::f32}}};
}

}  // namespace benthic
