#include "package/projector.h"

#include <algorithm>
#include <array>

#include "base/ascii.h"
#include "base/error.h"
#include "chat/image_prompt.h"
#include "formats/side_files.h"
#include "models/settings.h"
#include "models/vision/import.h"
#include "models/vision/settings.h"
#include "text/tokenizer.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

Metadata keys_of(const Metadata& model) { return model.under(model.text("general.architecture") + "."); }

// In a folder of the user's, another name may belong to another model of the same width.
std::optional<fs::path> find_projector(const fs::path& model) {
  std::error_code ignored;
  if (fs::exists(projector_beside(model), ignored)) return projector_beside(model);
  for (fs::path folder = fs::absolute(model, ignored); folder.has_relative_path(); folder = folder.parent_path()) {
    const fs::path above = folder.parent_path();
    if (above.filename() != "snapshots" || !above.parent_path().filename().string().starts_with("models--")) continue;
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder, ignored)) names.insert(entry.path().filename());
    if (const std::optional<std::string> name = choose_projector(names)) return folder / *name;
  }
  return std::nullopt;
}

// transformers has kept them in two places.
Metadata read_processor_settings(const fs::path& model) {
  const fs::path folder = fs::is_directory(model) ? model : model.parent_path();
  const Metadata nested = read_side_json(folder / "processor_config.json").under("image_processor.");
  return nested.entries().empty() ? read_side_json(folder / "preprocessor_config.json") : nested;
}

void check_fit(const Checkpoint& projector, const Checkpoint& model) {
  const VisionSettings vision = read_vision_settings(projector.metadata);
  const Dimensions size = read_dimensions(keys_of(model.metadata));
  if (vision.text_hidden == size.hidden && std::ssize(vision.taps) == size.deepstack_layers) return;
  fail(ErrorKind::invalid_argument,
       "the projector {} gives embeddings of width {} ({} x {}), but {} takes {} ({} x {}); "
       "use this model's own mmproj, or --no-mmproj",
       projector.path.string(), vision.output_width(), vision.text_hidden, 1 + vision.taps.size(), model.path.string(),
       size.hidden * (1 + size.deepstack_layers), size.hidden, 1 + size.deepstack_layers);
}

}  // namespace

bool can_see(const Metadata& model, const Tokenizer& tokenizer) {
  return has_image_tokens(tokenizer) && keys_of(model).contains("rope.dimension_sections");
}

fs::path projector_beside(const fs::path& model) {
  return model.parent_path() / ("mmproj-" + model.filename().string());
}

std::optional<std::string> choose_projector(const std::set<std::string>& names) {
  // Eight bits are the fastest, but 16 are what the makers test. "f16" would match "bf16" too.
  constexpr std::array kTypes{"-f16", ".f16", "_f16", "bf16", "q8_0", ""};
  for (const std::string_view type : kTypes) {
    for (const std::string& name : names) {
      const std::string lower = lower_case(name);
      const auto mentions = [&](std::string_view part) { return lower.find(part) != std::string::npos; };
      if (lower.ends_with(".gguf") && mentions("mmproj") && mentions(type) && !mentions("/")) return name;
    }
  }
  return std::nullopt;
}

std::optional<Checkpoint> open_projector(const Checkpoint& original, const Checkpoint& model,
                                         const Tokenizer& tokenizer, const ImageOptions& options) {
  if (!options.enabled) return std::nullopt;
  const bool sees = can_see(model.metadata, tokenizer);
  std::optional<Checkpoint> projector;
  if (!options.projector.empty()) {
    if (!sees) {
      fail(ErrorKind::invalid_argument, "{} reads only text, so it has no use for the projector {}; leave out --mmproj",
           model.path.string(), options.projector.string());
    }
    projector = open_checkpoint(options.projector);
  } else if (sees && original.format == Checkpoint::Format::safetensors) {
    projector = import_projector(original, read_processor_settings(original.path));
  } else if (const std::optional<fs::path> path = sees ? find_projector(original.path) : std::nullopt) {
    projector = open_checkpoint(*path);
  }
  if (projector) check_fit(*projector, model);
  return projector;
}

ImageSizing choose_image_sizing(const Checkpoint& projector, const ImageOptions& options) {
  for (const std::optional<int>& tokens : {options.least_tokens, options.most_tokens}) {
    if (!tokens || (*tokens >= 1 && *tokens <= kMostImageTokens)) continue;
    fail(ErrorKind::invalid_argument, "an image's tokens must be limited to between 1 and {}, not {}", kMostImageTokens,
         *tokens);
  }
  if (options.least_tokens && options.most_tokens && *options.least_tokens > *options.most_tokens) {
    fail(ErrorKind::invalid_argument, "an image cannot have at least {} tokens and at most {}", *options.least_tokens,
         *options.most_tokens);
  }
  const VisionSettings vision = read_vision_settings(projector.metadata);
  const int64_t token_area = int64_t{vision.token_pixels()} * vision.token_pixels();
  ImageSizing sizing{vision.token_pixels(), vision.least_area,
                     std::min(vision.most_area, kDefaultMostImageTokens * token_area)};
  if (options.least_tokens) {
    sizing.least_area = *options.least_tokens * token_area;
    sizing.most_area = std::max(sizing.most_area, sizing.least_area);
  }
  if (options.most_tokens) sizing.most_area = *options.most_tokens * token_area;
  sizing.least_area = std::min(sizing.least_area, sizing.most_area);
  return sizing;
}

}  // namespace benthic
