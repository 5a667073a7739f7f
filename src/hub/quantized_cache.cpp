#include "hub/quantized_cache.h"

#include "base/ascii.h"
#include "base/disk.h"
#include "base/log.h"
#include "hub/cache.h"
#include "hub/name.h"
#include "models/quantize.h"
#include "package/package.h"

namespace benthic {

QuantizedCache::QuantizedCache(const std::filesystem::path& cache, const std::string& repository)
    : folder_(cache / folder_of_repository(repository)) {}

std::filesystem::path QuantizedCache::path_for(std::string_view quant, const std::string& commit) const {
  return folder_ / fmt::format("{}.{}.v{}.gguf", upper_case(quant), commit, kQuantizerVersion);
}

std::vector<QuantizedCache::Entry> QuantizedCache::entries() const {
  std::vector<Entry> found;
  for (const std::filesystem::path& path : folder_entries(folder_)) {
    const std::string name = path.filename();
    if (path.extension() == ".gguf" && !name.starts_with("mmproj-"))
      found.push_back({name.substr(0, name.find('.')), path});
  }
  return found;
}

std::optional<std::filesystem::path> QuantizedCache::find(std::string_view quant,
                                                          const std::optional<std::string>& commit) const {
  for (const Entry& entry : entries()) {
    if (commit ? entry.path == path_for(quant, *commit) : entry.quant == upper_case(quant)) return entry.path;
  }
  return std::nullopt;
}

std::filesystem::path QuantizedCache::make(const Recipe& recipe, const std::string& commit,
                                           const std::filesystem::path& snapshot, const WriteOptions& options) const {
  std::filesystem::path path = path_for(recipe.name, commit);
  if (std::filesystem::exists(path)) return path;
  const FileLock lock(folder_ / "quantize.lock",
                      [] { notice("waiting for another process that is quantising this model"); });
  if (std::filesystem::exists(path)) return path;

  const Package package = open_package(snapshot);
  if (package.projector) write_gguf(quantized_projector(*package.projector, recipe), projector_beside(path), options);
  write_gguf(quantized_model(gguf_checkpoint(package), recipe), path, options);
  for (const Entry& entry : entries()) {
    if (entry.quant == recipe.name && entry.path != path) remove(entry.path);
  }
  return path;
}

bool QuantizedCache::remove(const std::filesystem::path& path) {
  const bool was_there = std::filesystem::remove(path);
  std::filesystem::remove(projector_beside(path));
  return was_there;
}

}  // namespace benthic
