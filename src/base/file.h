#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <span>
#include <string>

namespace benthic {

// A regular file, open for reading. Any thread may use it.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return size_; }
  // Device, inode, size and times when it was opened: the same text means the same contents.
  const std::string& stamp() const { return stamp_; }

  // Fills `out` or throws. Unlike reading the mapping, this adds nothing to the resident size.
  void read(uint64_t offset, std::span<std::byte> out) const;
  // Starts fetching a range from the disk, and returns at once.
  void will_read(uint64_t offset, uint64_t bytes) const;
  // The whole file, mapped on the first call.
  std::span<const std::byte> mapped() const;

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
  std::string stamp_;
  mutable std::once_flag map_once_;
  mutable void* mapping_ = nullptr;
};

// A file that appears under its name only when it is whole. Without commit(), nothing is left behind.
class AtomicFile {
 public:
  enum class Access { everyone, owner };
  enum class Durability { synced, cached };

  explicit AtomicFile(std::filesystem::path path, Access access = Access::everyone);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  uint64_t size() const { return size_; }
  void commit(Durability durability = Durability::synced);

 private:
  std::filesystem::path path_;
  std::string temporary_;  // empty while the file has no name
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

// Reads pipes and devices too.
std::string read_file(const std::filesystem::path& path);

// Throws the Error that describes errno, such as "cannot open PATH: No such file or directory".
[[noreturn]] void fail_with_errno(const char* action, const std::filesystem::path& path);

}  // namespace benthic
