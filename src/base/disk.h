#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>

namespace benthic {

// Makes a folder and its parents, if they are not there.
void make_folders(const std::filesystem::path& folder);

// Makes a folder that only this user can enter, or makes an existing one so. Its parent must exist.
// Throws if it belongs to someone else.
void make_private_folder(const std::filesystem::path& folder);

// Since a file's contents, name or times last changed, by the wall clock. Zero if that is not known.
double seconds_since_change(const std::filesystem::path& path);

// On this thread, a write beyond `ulimit -f` fails instead of ending the process.
void survive_file_size_limit();

struct Volume {
  uint64_t device = 0;
  uint64_t free_bytes = 0;
};

// The file system that holds `path`, or would if it were created.
Volume volume_of(const std::filesystem::path& path);

// Excludes other processes, and other objects in this one, until it is destroyed or the process ends.
class FileLock {
 public:
  // Creates the file. Calls `before_waiting` if someone else has the lock.
  FileLock(const std::filesystem::path& path, const std::function<void()>& before_waiting);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  int descriptor_ = -1;
};

// A file that is written at its end, and outlives an interruption.
class GrowingFile {
 public:
  explicit GrowingFile(std::filesystem::path path);
  GrowingFile(const GrowingFile&) = delete;
  GrowingFile& operator=(const GrowingFile&) = delete;
  ~GrowingFile();

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return size_; }
  void append(std::span<const std::byte> bytes);
  void clear();
  // Syncs the file and gives it its final name.
  void commit_as(const std::filesystem::path& path);

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

}  // namespace benthic
