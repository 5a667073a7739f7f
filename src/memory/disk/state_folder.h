#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "memory/disk/entry.h"

namespace benthic {

// A file that counts against the budget.
struct StoredFile {
  std::filesystem::path path;
  Hash scope;
  Hash before;
  std::optional<EntryName> name;  // none for what an interrupted write or another version left
  uint64_t bytes = 0;             // as space_for() counts them
  std::filesystem::file_time_type used;
};

// Whole blocks, and one more for the folder.
uint64_t space_for(uint64_t file_bytes);
uint64_t total_bytes(const std::vector<StoredFile>& files);

// Sorts the most recently used first, except that every file comes after the pages that lead up to it.
void sort_by_worth(std::vector<StoredFile>& files);

// Empty if the folder cannot be read.
std::vector<std::filesystem::path> paths_in(const std::filesystem::path& folder);

// The disk tier's files, for all models. Other processes may add and remove files at any time, so there is no index
// and no lock.
//
//     SCOPE/about           one line, for people
//     SCOPE/BEFORE/ENTRY    a page or a checkpoint
//     weights/HASH          the remembered hash of a model's file
class StateFolder {
 public:
  explicit StateFolder(std::filesystem::path root) : root_(std::move(root)) {}

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path weights() const { return root_ / "weights"; }
  std::filesystem::path about(const Hash& scope) const { return root_ / scope.hex() / "about"; }
  std::filesystem::path entries(const Hash& scope, const Hash& before) const {
    return root_ / scope.hex() / before.hex();
  }
  std::filesystem::path entry(const Hash& scope, const TierKey& key) const {
    return entries(scope, key.before) / EntryName::of(key).text();
  }

  // Makes the root, for this user alone, or throws.
  void create() const;
  std::vector<StoredFile> scan() const;
  // 10 GiB, or a quarter of what the disk would have free without the `held` bytes, if that is less.
  uint64_t default_budget(uint64_t held) const;

  // These two throw if a file cannot be removed.

  // Removes files from the end of the list until the rest fit in `bytes`, and then the folders that are empty.
  void shrink(std::vector<StoredFile>& files, uint64_t bytes) const;
  void clear() const;

 private:
  std::filesystem::path root_;
};

}  // namespace benthic
