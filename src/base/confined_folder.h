#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace benthic {

struct FolderItem {
  enum class Kind { file, folder, link, other };

  std::string name;
  Kind kind = Kind::other;
};

// A regular file or a folder, open for reading.
class ConfinedFile {
 public:
  // Relative to the root, with links resolved. The root's is empty.
  const std::filesystem::path& path() const { return path_; }
  bool is_folder() const { return is_folder_; }
  uint64_t size() const { return size_; }

  // A file's next bytes: how many, or 0 at its end.
  size_t read(std::span<char> out);
  // A folder's items, by name.
  std::vector<FolderItem> items() const;

 private:
  friend class ConfinedFolder;
  ConfinedFile(Descriptor descriptor, std::filesystem::path path);

  Descriptor descriptor_;
  std::filesystem::path path_;
  bool is_folder_ = false;
  uint64_t size_ = 0;
};

// Opens what is under one folder, and nothing else. Any thread may use it.
//
// It takes a path one name at a time, from the open folder before it, and the system never follows a link for it. So
// there is no moment between a check and a use in which a link could be swapped in.
class ConfinedFolder {
 public:
  explicit ConfinedFolder(const std::filesystem::path& root);

  // `path` is relative to the root, or is absolute and begins with it. Links are followed while they stay inside.
  // An error says nothing of what is outside, not even whether it exists.
  ConfinedFile open(const std::string& path) const;

 private:
  class Walk;

  Descriptor descriptor_;
  std::vector<std::filesystem::path> spellings_;  // of the root's absolute path: as given, and with links resolved
};

}  // namespace benthic
