#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "hub/hub.h"
#include "hub/local_snapshot.h"
#include "hub/quantized_cache.h"
#include "models/registry.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

uint64_t total_size(const fs::path& folder, const std::vector<std::string>& names) {
  uint64_t bytes = 0;
  for (const std::string& name : names) bytes += fs::file_size(folder / name);
  return bytes;
}

bool is_supported(const fs::path& snapshot) {
  try {
    check_supported(checkpoint_from_config(read_file(snapshot / "config.json"), "config.json"));
    return true;
  } catch (const Error&) {
    return false;
  }
}

void list_repository(const HubSettings& settings, const std::string& repository, std::vector<StoredModel>& out) {
  const CachedRepository cache(settings, repository);
  const LocalSnapshot local(cache);
  const auto add = [&](const std::string& quant, const char* kind, uint64_t bytes, const fs::path& path) {
    out.push_back({{repository, quant}, kind, bytes, path});
  };
  if (!local.safetensors_files.empty() && is_supported(local.folder)) {
    add("", "safetensors", total_size(local.folder, local.safetensors_files), local.folder);
  }
  for (const GgufVariant& variant : local.variants) {
    add(variant.quant, "gguf", total_size(local.folder, variant.parts), local.folder / variant.parts.front());
  }
  for (const auto& [quant, path] : QuantizedCache(settings.quantized_cache, repository).entries()) {
    if (fs::is_regular_file(path)) add(quant, "quantised", fs::file_size(path), path);
  }
  if (const uint64_t bytes = cache.partial_bytes()) add("", "partial", bytes, cache.folder());
}

// Returns whether there was anything to remove.
bool remove_quant(const CachedRepository& cache, const QuantizedCache& quantized, const std::string& quant) {
  bool found = false;
  while (const auto path = quantized.find(quant, std::nullopt)) found = QuantizedCache::remove(*path);
  FileNames names;
  for (const fs::path& snapshot : folder_entries(cache.folder() / "snapshots"))
    names.merge(cache.files(snapshot.filename()));
  const std::vector<GgufVariant> variants = gguf_variants(names);
  const GgufVariant* variant = choose_variant(variants, quant);
  if (variant != nullptr) cache.remove_files(variant->parts);
  return found || variant != nullptr;
}

}  // namespace

std::vector<StoredModel> list_models(const HubSettings& settings) {
  std::set<std::string> repositories;
  for (const fs::path& cache : {settings.hub_cache, settings.quantized_cache}) {
    for (const fs::path& folder : folder_entries(cache)) {
      if (const auto repository = repository_of_folder(folder.filename().string())) repositories.insert(*repository);
    }
  }
  std::vector<StoredModel> models;
  for (const std::string& repository : repositories) list_repository(settings, repository, models);
  return models;
}

uint64_t remove_model(const HubSettings& settings, const ModelName& name) {
  const CachedRepository cache(settings, name.repository);
  const QuantizedCache quantized(settings.quantized_cache, name.repository);
  const auto stored_bytes = [&] { return folder_bytes(cache.folder()) + folder_bytes(quantized.folder()); };
  const uint64_t before = stored_bytes();

  const bool found = name.quant.empty() ? fs::exists(cache.folder()) || fs::exists(quantized.folder())
                                        : remove_quant(cache, quantized, name.quant);
  if (!found) fail(ErrorKind::not_found, "{} is not in the cache; `benthic list` shows what is", name.text());
  if (name.quant.empty()) {
    cache.remove();
    fs::remove_all(quantized.folder());
  }
  return before - std::min(before, stored_bytes());
}

}  // namespace benthic
