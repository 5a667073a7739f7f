#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hub/client.h"
#include "hub/settings.h"

namespace benthic {

// One repository in Hugging Face's cache, in the layout of huggingface_hub:
//
//     models--owner--repo/blobs/HASH              a file's contents; HASH.incomplete while it downloads
//                        /snapshots/COMMIT/NAME   a link to a blob
//                        /refs/main               the commit in use
//     .locks/models--owner--repo/HASH.lock
class CachedRepository {
 public:
  CachedRepository(const HubSettings& settings, const std::string& repository);

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path blob(const RemoteFile& file) const { return folder_ / "blobs" / file.hash; }
  std::filesystem::path partial_blob(const RemoteFile& file) const { return blob(file) += ".incomplete"; }
  std::filesystem::path lock(const RemoteFile& file) const { return locks_ / (file.hash + ".lock"); }

  std::optional<std::string> main_commit() const;
  void set_main_commit(const std::string& commit) const;

  // The files that a snapshot really has.
  std::set<std::string> files(const std::string& commit) const;
  // Whether the contents are here, under any commit.
  bool holds(const std::string& commit, const RemoteFile& file) const;
  // What is left to download of a file.
  uint64_t missing_bytes(const std::string& commit, const RemoteFile& file) const;
  // Puts a file that holds() into a snapshot.
  void link(const std::string& commit, const RemoteFile& file) const;
  // Of all the downloads that were interrupted.
  uint64_t partial_bytes() const;

  // Takes these files out of every snapshot, with the blobs that nothing else uses.
  void remove_files(const std::vector<std::string>& names) const;
  void remove() const;

 private:
  // The name of the blob that a snapshot's file is a link to, of either kind.
  std::optional<std::filesystem::path> hash_behind(const std::filesystem::path& file) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
  bool uses_symlinks_;
};

// Sorted; empty if there is no such folder.
std::vector<std::filesystem::path> folder_entries(const std::filesystem::path& folder);
// The size of the files in a folder and below, not counting what links lead to.
uint64_t folder_bytes(const std::filesystem::path& folder);

}  // namespace benthic
