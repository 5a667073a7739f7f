#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hub/cache.h"
#include "hub/selection.h"

namespace benthic {

// What the main snapshot of a cached repository has whole. It is empty if there is none.
struct LocalSnapshot {
  explicit LocalSnapshot(const CachedRepository& cache);

  std::optional<std::string> commit;
  std::filesystem::path folder;
  std::vector<GgufVariant> variants;
  bool has_tokenizer = false;
  std::vector<std::string> safetensors_files;  // settings and weights; empty unless it can run
};

}  // namespace benthic
