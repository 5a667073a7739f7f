#include "models/import/rearrange.h"

#include <set>
#include <utility>

#include "base/error.h"
#include "models/import/transforms.h"
#include "models/settings.h"

namespace benthic {

Tensor named(std::string name, Tensor tensor) {
  tensor.name = std::move(name);
  return tensor;
}

void replace_tensors(Checkpoint& checkpoint, const std::vector<std::string>& names,
                     const std::vector<Tensor>& replacements) {
  if (names.empty()) return;
  const std::set<std::string> replaced(names.begin(), names.end());
  for (const Tensor& tensor : std::exchange(checkpoint.tensors, {})) {
    if (!replaced.contains(tensor.name)) checkpoint.tensors.add(tensor);
  }
  for (const Tensor& tensor : replacements) {
    if (checkpoint.tensors.add(tensor)) continue;
    fail(ErrorKind::malformed, "{}: the tensor {} is there both alone and as part of another; get a sound copy",
         checkpoint.path.string(), tensor.name);
  }
}

void split_fused_attention(Checkpoint& checkpoint, const Metadata& settings) {
  const Dimensions size = read_dimensions(settings);
  const int64_t kv_rows = int64_t{size.kv_heads} * size.head_size;
  const int64_t ungated_rows = int64_t{size.heads} * size.head_size;
  std::vector<std::string> fused;
  std::vector<Tensor> parts;
  for (int layer = 0; layer < size.layers; ++layer) {
    const auto name = [&](std::string_view part) { return layer_tensor(layer, part); };
    const Tensor* weight = checkpoint.tensors.find(name("attn_qkv.weight"));
    // A delta net has a tensor of the same name.
    if (weight == nullptr || checkpoint.tensors.find(name("attn_output.weight")) == nullptr) continue;
    const int64_t query_rows = weight->rows() == 2 * (ungated_rows + kv_rows) ? 2 * ungated_rows : ungated_rows;
    const int64_t rows = query_rows + 2 * kv_rows;
    const Tensor matrix = reshaped(checkpoint.tensor(weight->name, {size.hidden, rows}), {size.hidden, rows});
    fused.push_back(weight->name);
    const bool has_bias = checkpoint.tensors.find(name("attn_qkv.bias")) != nullptr;
    const Tensor bias =
        has_bias ? reshaped(as_f32(checkpoint.tensor(name("attn_qkv.bias"), {rows})), {1, rows}) : Tensor();
    if (has_bias) fused.push_back(bias.name);

    int64_t first = 0;
    for (const auto& [part, count] : {std::pair{"attn_q", query_rows}, {"attn_k", kv_rows}, {"attn_v", kv_rows}}) {
      parts.push_back(named(name(part) + ".weight", slice_rows(matrix, first, count)));
      if (has_bias) parts.push_back(named(name(part) + ".bias", reshaped(slice_rows(bias, first, count), {count})));
      first += count;
    }
  }
  replace_tensors(checkpoint, fused, parts);
}

}  // namespace benthic
