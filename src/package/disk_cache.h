#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "formats/checkpoint.h"
#include "memory/tier.h"
#include "models/options.h"

namespace benthic {

struct DiskCacheOptions {
  std::optional<uint64_t> budget = 0;  // in bytes; 0 turns the cache off, and none is the default size
  std::filesystem::path folder;        // by default, default_state_folder()
  std::string salt;                    // caches with different salts share nothing
};

// state/ in benthic's cache folder.
std::filesystem::path default_state_folder();

// Covers everything that decides the bytes of a page, apart from the tokens and the bytes of the weights.
Hash hash_state_settings(const Checkpoint& checkpoint, const ModelOptions& options, std::string_view backend_identity,
                         std::string_view salt);

// The disk tier for a model whose weights are those in the checkpoint's files. Null if it is turned off, or, with a
// notice, if its folder cannot be used.
std::unique_ptr<Tier> open_disk_cache(const DiskCacheOptions& cache, const Checkpoint& checkpoint,
                                      const ModelOptions& options, const Backend& backend);

}  // namespace benthic
