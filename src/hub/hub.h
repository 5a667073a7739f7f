#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "hub/name.h"
#include "hub/settings.h"

// Models by name: finding, fetching, listing and removing them.

namespace benthic {

struct FetchOptions {
  // Fetch only what open_tokenizer() needs, and take any architecture.
  bool tokenizer_only = false;
  // Ask the hub for the newest version even if one is cached.
  bool update = false;
  // Called with bytes, for each long task in turn, such as "Downloading".
  std::function<void(const std::string& task, uint64_t done, uint64_t total)> progress;
};

// The local path of a MODEL: itself if it exists, or else what fetch_model() gives for that name.
std::filesystem::path resolve_model(const std::string& model, const FetchOptions& options = {});

// The path for open_package(). Uses no network if the model is cached. Before it downloads weights, it checks that
// benthic can run them and that the disk has room.
std::filesystem::path fetch_model(const HubSettings& settings, const ModelName& name, const FetchOptions& options);

struct StoredModel {
  ModelName name;
  std::string kind;  // "safetensors", "gguf", "quantised" or "partial"
  uint64_t bytes = 0;
  std::filesystem::path path;
};

// By name. Safetensors models of families that benthic lacks are left out, since other programs share the cache.
std::vector<StoredModel> list_models(const HubSettings& settings);

// Removes one QUANT or, without one, all of a repository. Returns the bytes freed. Throws if there is no such model.
uint64_t remove_model(const HubSettings& settings, const ModelName& name);

}  // namespace benthic
