#include "package/package.h"

#include <utility>

#include "models/registry.h"
#include "package/generation.h"

namespace benthic {
namespace {

// A safetensors model may be named by its folder or by a file in it.
std::filesystem::path folder_of(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) return path;
  return path.has_parent_path() ? path.parent_path() : ".";
}

Tokenizer tokenizer_of(const Checkpoint& checkpoint) {
  if (checkpoint.format == Checkpoint::Format::gguf) return Tokenizer::from_metadata(checkpoint.metadata);
  return Tokenizer::from_folder(folder_of(checkpoint.path));
}

}  // namespace

Package open_package(const std::filesystem::path& path, const ImageOptions& images) {
  const Checkpoint original = open_checkpoint(path);
  Package package{import_checkpoint(original), tokenizer_of(original)};
  Metadata& metadata = package.checkpoint.metadata;
  if (original.format == Checkpoint::Format::safetensors) {
    metadata.merge(import_generation_settings(folder_of(original.path), original.metadata));
  }
  package.chat_template = read_chat_template(metadata, false);
  package.tool_template = read_chat_template(metadata, true);
  package.stop_tokens = read_stop_tokens(metadata, package.tokenizer);
  package.sampling = read_sampling(metadata);
  package.projector = open_projector(original, package.checkpoint, package.tokenizer, images);
  if (package.projector) package.image_sizing = choose_image_sizing(*package.projector, images);
  return package;
}

Checkpoint gguf_checkpoint(const Package& package) {
  Checkpoint checkpoint = package.checkpoint;
  if (!checkpoint.metadata.contains("tokenizer.ggml.model")) {
    package.tokenizer.write_metadata(checkpoint.metadata, checkpoint.tensor("token_embd.weight").rows());
  }
  return checkpoint;
}

Tokenizer open_tokenizer(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored) && std::filesystem::exists(path / "tokenizer.json", ignored)) {
    return Tokenizer::from_folder(path);
  }
  if (path.filename() == "tokenizer.json") return Tokenizer::from_folder(folder_of(path));
  return tokenizer_of(open_checkpoint(path));
}

}  // namespace benthic
