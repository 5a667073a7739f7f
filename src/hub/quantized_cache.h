#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "formats/gguf_writer.h"
#include "formats/recipe.h"

namespace benthic {

// The GGUF files that benthic made from one safetensors repository: models--owner--repo/QUANT.COMMIT.vN.gguf, where N
// is the version of the quantiser. A model that sees has its projector beside it.
class QuantizedCache {
 public:
  struct Entry {
    std::string quant;
    std::filesystem::path path;
  };

  QuantizedCache(const std::filesystem::path& cache, const std::string& repository);

  const std::filesystem::path& folder() const { return folder_; }
  std::vector<Entry> entries() const;
  // The file made from this commit by this quantiser; with no commit, whichever there is.
  std::optional<std::filesystem::path> find(std::string_view quant, const std::optional<std::string>& commit) const;
  // Quantises the model in `snapshot`, unless that has been done, and removes older results of the same recipe.
  std::filesystem::path make(const Recipe& recipe, const std::string& commit, const std::filesystem::path& snapshot,
                             const WriteOptions& options) const;
  // With its projector. False if it was not there.
  static bool remove(const std::filesystem::path& path);

 private:
  std::filesystem::path path_for(std::string_view quant, const std::string& commit) const;

  std::filesystem::path folder_;
};

}  // namespace benthic
