#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/numbers.h"
#include "engine/sampler.h"
#include "formats/checkpoint.h"
#include "package/projector.h"
#include "text/tokenizer.h"

namespace benthic {

// Everything that a model's files say, whichever format they are in. No weight has been read. Copies are cheap.
struct Package {
  // With GGUF's names, keys and layout. Its metadata has the templates, stop tokens and sampling defaults too; only the
  // vocabulary may be absent.
  Checkpoint checkpoint;
  Tokenizer tokenizer;
  std::string chat_template;       // Jinja; empty if the model has none
  std::string tool_template;       // for conversations with tools; the same as chat_template in most models
  std::vector<Token> stop_tokens;  // every token that ends a reply, in rising order
  SamplingOptions sampling;        // the makers' settings, or general ones if they name none; no seed

  // A model that sees has both. The projector is its vision encoder, in the form of an mmproj file.
  std::optional<Checkpoint> projector;
  std::optional<ImageSizing> image_sizing;
};

// `path` is whatever open_checkpoint() takes.
Package open_package(const std::filesystem::path& path, const ImageOptions& images = {});

// The checkpoint with all the metadata that a GGUF file of it needs, ready for quantized() and write_gguf().
Checkpoint gguf_checkpoint(const Package& package);

// Needs no weights in a folder, and works for any architecture.
Tokenizer open_tokenizer(const std::filesystem::path& path);

}  // namespace benthic
