#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "formats/checkpoint.h"
#include "images/sizing.h"

// A model's vision encoder: where it is, and whether it suits the model.

namespace benthic {

class Tokenizer;

struct ImageOptions {
  bool enabled = true;
  std::filesystem::path projector;  // an mmproj file; by default, the model's own
  // For each image. By default, what the model's makers set, and at most kDefaultMostImageTokens.
  std::optional<int> least_tokens;
  std::optional<int> most_tokens;
};

// The makers allow four times as many, which would take a CPU most of an hour.
inline constexpr int kDefaultMostImageTokens = 4096;
inline constexpr int kMostImageTokens = 16384;

// Whether a language model, given by its GGUF keys, has the positions and the tokens that an image needs.
bool can_see(const Metadata& model, const Tokenizer& tokenizer);

// Where `quantize` puts the projector of a GGUF file, and where it is looked for first.
std::filesystem::path projector_beside(const std::filesystem::path& model);
// The best of a repository's files that are projectors.
std::optional<std::string> choose_projector(const std::set<std::string>& names);

// With GGUF's form. `original` is the checkpoint as it was opened, and `model` its GGUF form. Throws if the projector
// is unsound or is another model's.
std::optional<Checkpoint> open_projector(const Checkpoint& original, const Checkpoint& model,
                                         const Tokenizer& tokenizer, const ImageOptions& options);
ImageSizing choose_image_sizing(const Checkpoint& projector, const ImageOptions& options);

}  // namespace benthic
