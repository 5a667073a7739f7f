#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "formats/checkpoint.h"

namespace benthic {

// A named choice of types for a model's tensors, such as Q4_K_M.
struct Recipe {
  std::string_view name;
  TensorType type;     // of most matrices
  TensorType precise;  // of the value and down projections in the layers that suffer most from rounding
  TensorType head;     // of the output head
  uint32_t file_type;  // GGUF's general.file_type
};

// Tensors that suffer more from rounding than the recipes suppose.
struct Fragile {
  enum class Keep {
    f32,
    unchanged,   // in the quantised recipes
    eight_bits,  // the same
  };

  std::string_view part;  // of their names
  Keep keep;
};

// Rises whenever the same input and recipe give other bytes; part of the name of a cached result.
inline constexpr int kQuantizerVersion = 1;

// In either case. Throws an Error that lists the recipes if there is none of that name.
const Recipe& find_recipe(std::string_view name);
// "F32, F16, ...", for help texts.
std::string recipe_names();

// A checkpoint with GGUF's names, in the recipe's types. Nothing is encoded until it is read:
//
//     write_gguf(quantized(checkpoint, find_recipe("Q8_0")), path);
//
// Of `fragile`, the first that a tensor's name mentions applies.
Checkpoint quantized(const Checkpoint& checkpoint, const Recipe& recipe, std::span<const Fragile> fragile = {});

// The same for a vision projector. It is small and sensitive, so it gets no fewer than eight bits.
Checkpoint quantized_projector(const Checkpoint& projector, const Recipe& recipe);

}  // namespace benthic
