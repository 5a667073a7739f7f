#include "formats/recipe.h"

#include <algorithm>
#include <charconv>

#include "base/ascii.h"
#include "base/error.h"
#include "base/log.h"
#include "formats/encode.h"

namespace benthic {
namespace {

using enum TensorType;

constexpr uint32_t kBlockLayoutVersion = 2;  // GGUF's general.quantization_version

constexpr std::array<Recipe, 11> kRecipes{{
    {"F32", f32, f32, f32, 0},
    {"F16", f16, f16, f16, 1},
    {"BF16", bf16, bf16, bf16, 32},
    {"Q8_0", q8_0, q8_0, q8_0, 7},
    {"Q6_K", q6_k, q6_k, q6_k, 18},
    {"Q5_K_M", q5_k, q6_k, q6_k, 17},
    {"Q5_1", q5_1, q5_1, q6_k, 9},
    {"Q5_0", q5_0, q5_0, q6_k, 8},
    {"Q4_K_M", q4_k, q6_k, q6_k, 15},
    {"Q4_1", q4_1, q4_1, q6_k, 3},
    {"Q4_0", q4_0, q4_0, q6_k, 2},
}};

// A tensor's name, taken apart: "blk.3.attn_v.weight" is the part "attn_v.weight" of layer 3.
struct Place {
  int64_t layer = -1;
  std::string_view part;

  explicit Place(std::string_view name) : part(name) {
    const size_t dot = name.find('.', 4);
    if (!name.starts_with("blk.") || dot == std::string_view::npos) return;
    uint16_t number = 0;
    std::from_chars(name.data() + 4, name.data() + dot, number);
    layer = number;
    part = name.substr(dot + 1);
  }

  bool mentions(std::initializer_list<std::string_view> words) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return part.find(word) != std::string_view::npos; });
  }
};

// The first and last eighths of the layers, and every third one between them: the choice of published _M files.
bool is_sensitive_layer(int64_t layer, int64_t layers) {
  const int64_t past_first_eighth = layer - layers / 8;
  return past_first_eighth < 0 || layer >= layers * 7 / 8 || past_first_eighth % 3 == 2;
}

TensorType preferred_type(const Tensor& tensor, const Recipe& recipe, std::span<const Fragile> fragile, int64_t layers,
                          bool has_own_head) {
  const Place place(tensor.name);
  const bool is_matrix = tensor.rows() > 1 && tensor.name.ends_with(".weight");
  // Small tensors whose errors do not average out: norms, kernels, routers and gates.
  if (!is_matrix || place.mentions({"norm", "conv", "ffn_gate_inp", "ssm_alpha", "ssm_beta"})) return f32;
  const auto spared = std::ranges::find_if(fragile, [&](const Fragile& rule) { return place.mentions({rule.part}); });
  if (spared != fragile.end() && spared->keep == Fragile::Keep::f32) return f32;
  if (!is_quantized(recipe.type)) return recipe.type;
  if (spared != fragile.end()) return spared->keep == Fragile::Keep::unchanged ? tensor.type : q8_0;
  if (tensor.name == (has_own_head ? "output.weight" : "token_embd.weight")) return recipe.head;
  const bool is_sensitive =
      place.mentions({"attn_v.", "attn_qkv.", "ffn_down"}) && is_sensitive_layer(place.layer, layers);
  return is_sensitive ? recipe.precise : recipe.type;
}

// Rows must be whole blocks. A type of smaller blocks takes one more bit, to be as accurate.
TensorType type_that_fits(TensorType type, int64_t columns) {
  if (columns % type_info(type).block_values == 0) return type;
  if (columns % 32 != 0) return f16;
  if (type == q4_k) return q5_0;
  return type == q5_k ? q5_1 : q8_0;
}

// Without its tensors.
Checkpoint labelled(Checkpoint checkpoint, const Recipe& recipe) {
  checkpoint.metadata.set("general.file_type", recipe.file_type);
  checkpoint.metadata.set("general.quantization_version", kBlockLayoutVersion);
  checkpoint.tensors = {};
  return checkpoint;
}

}  // namespace

const Recipe& find_recipe(std::string_view name) {
  for (const Recipe& recipe : kRecipes) {
    if (upper_case(name) == recipe.name) return recipe;
  }
  fail(ErrorKind::invalid_argument, "benthic cannot quantise to \"{}\"; choose one of {}", excerpt(name),
       recipe_names());
}

std::string recipe_names() {
  std::string names;
  for (const Recipe& recipe : kRecipes) names += fmt::format("{}{}", names.empty() ? "" : ", ", recipe.name);
  return names;
}

Checkpoint quantized(const Checkpoint& checkpoint, const Recipe& recipe, std::span<const Fragile> fragile) {
  int64_t layers = 0;
  for (const Tensor& tensor : checkpoint.tensors) layers = std::max(layers, Place(tensor.name).layer + 1);
  const bool has_own_head = checkpoint.tensors.find("output.weight") != nullptr;

  Checkpoint result = labelled(checkpoint, recipe);
  int narrow = 0;
  int rounded_twice = 0;
  for (const Tensor& tensor : checkpoint.tensors) {
    const TensorType preferred = preferred_type(tensor, recipe, fragile, layers, has_own_head);
    const TensorType type = type_that_fits(preferred, tensor.columns());
    if (type != preferred && preferred == recipe.type) ++narrow;
    if (type != tensor.type && is_quantized(type) && is_quantized(tensor.type)) ++rounded_twice;
    result.tensors.add(converted(tensor, type));
  }
  if (narrow > 0) {
    notice("{} tensors get a larger type than {}, because their rows are not multiples of {} values", narrow,
           type_info(recipe.type).name, type_info(recipe.type).block_values);
  }
  if (rounded_twice > 0) {
    notice(
        "{} tensors are already quantised and lose accuracy twice; the model's BF16 weights would give a better result",
        rounded_twice);
  }
  return result;
}

Checkpoint quantized_projector(const Checkpoint& projector, const Recipe& recipe) {
  const Recipe& own = is_quantized(recipe.type) ? find_recipe("Q8_0") : recipe;
  Checkpoint result = labelled(projector, own);
  for (const Tensor& tensor : projector.tensors) {
    const bool is_matrix = tensor.shape.size() == 2 && !Place(tensor.name).mentions({"_embd"});
    result.tensors.add(converted(tensor, is_matrix ? type_that_fits(own.type, tensor.columns()) : f32));
  }
  return result;
}

}  // namespace benthic
