#include "hub/cache.h"

#include <algorithm>

#include "base/disk.h"
#include "base/file.h"
#include "hub/name.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

std::optional<uint64_t> size_of(const fs::path& path) {
  std::error_code problem;
  const uint64_t size = fs::file_size(path, problem);
  return problem ? std::nullopt : std::optional(size);
}

// Everything below a folder, without following links.
std::vector<fs::path> tree_entries(const fs::path& folder) {
  std::error_code absent;
  return {fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied, absent), {}};
}

}  // namespace

std::vector<fs::path> folder_entries(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> entries(fs::directory_iterator(folder, absent), {});
  std::ranges::sort(entries);
  return entries;
}

uint64_t folder_bytes(const fs::path& folder) {
  uint64_t bytes = 0;
  for (const fs::path& path : tree_entries(folder)) {
    const std::optional<uint64_t> size = fs::is_symlink(path) ? std::nullopt : size_of(path);
    std::error_code gone;
    // Hard links share their file's size.
    if (size) bytes += *size / std::max<uint64_t>(fs::hard_link_count(path, gone), 1);
  }
  return bytes;
}

CachedRepository::CachedRepository(const HubSettings& settings, const std::string& repository)
    : folder_(settings.hub_cache / folder_of_repository(repository)),
      locks_(settings.hub_cache / ".locks" / folder_.filename()),
      uses_symlinks_(settings.uses_symlinks) {}

std::optional<std::string> CachedRepository::main_commit() const {
  const fs::path reference = folder_ / "refs/main";
  if (!size_of(reference)) return std::nullopt;
  const std::string commit = read_file(reference).substr(0, 40);
  return is_hex(commit, 40) ? std::optional(commit) : std::nullopt;
}

void CachedRepository::set_main_commit(const std::string& commit) const {
  if (main_commit() == commit) return;
  make_folders(folder_ / "refs");
  AtomicFile reference(folder_ / "refs/main");
  reference.write(std::as_bytes(std::span(commit)));
  reference.commit();
}

std::set<std::string> CachedRepository::files(const std::string& commit) const {
  std::set<std::string> names;
  for (const fs::path& path : tree_entries(snapshot(commit))) {
    if (size_of(path)) names.insert(path.lexically_relative(snapshot(commit)));
  }
  return names;
}

bool CachedRepository::holds(const std::string& commit, const RemoteFile& file) const {
  return size_of(snapshot(commit) / file.name) == file.size || size_of(blob(file)) == file.size;
}

uint64_t CachedRepository::missing_bytes(const std::string& commit, const RemoteFile& file) const {
  if (holds(commit, file)) return 0;
  return file.size - std::min(file.size, size_of(partial_blob(file)).value_or(0));
}

void CachedRepository::link(const std::string& commit, const RemoteFile& file) const {
  const fs::path path = snapshot(commit) / file.name;
  if (size_of(path) == file.size) return;
  make_folders(path.parent_path());
  fs::remove(path);
  std::error_code problem;
  if (uses_symlinks_) {
    fs::create_symlink(blob(file).lexically_relative(path.parent_path()), path, problem);
  } else {
    fs::create_hard_link(blob(file), path, problem);
  }
  // Where the file system has no links, the snapshot holds the contents themselves.
  if (problem && problem != std::errc::file_exists) fs::rename(blob(file), path);
}

std::optional<fs::path> CachedRepository::hash_behind(const fs::path& file) const {
  if (fs::is_symlink(file)) return fs::read_symlink(file).filename();
  std::error_code absent;
  for (const fs::path& path : folder_entries(folder_ / "blobs")) {
    if (fs::equivalent(path, file, absent)) return path.filename();
  }
  return std::nullopt;
}

uint64_t CachedRepository::partial_bytes() const {
  uint64_t bytes = 0;
  for (const fs::path& path : folder_entries(folder_ / "blobs")) {
    if (path.extension() == ".incomplete") bytes += size_of(path).value_or(0);
  }
  return bytes;
}

void CachedRepository::remove_files(const std::vector<std::string>& names) const {
  // Only a link's last part is used, so whatever it points at, nothing outside blobs/ is removed.
  std::set<fs::path> unused;
  for (const fs::path& snapshot_folder : folder_entries(folder_ / "snapshots")) {
    for (const std::string& name : names) {
      const fs::path path = snapshot_folder / name;
      if (const auto hash = hash_behind(path)) unused.insert(*hash);
      fs::remove(path);
    }
  }
  for (const fs::path& path : tree_entries(folder_ / "snapshots")) {
    if (const auto hash = hash_behind(path)) unused.erase(*hash);
  }
  for (const fs::path& hash : unused) fs::remove(folder_ / "blobs" / hash);
}

void CachedRepository::remove() const {
  fs::remove_all(folder_);
  fs::remove_all(locks_);
}

}  // namespace benthic
