#include "base/disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/file.h"

namespace benthic {

void make_folders(const std::filesystem::path& folder) {
  std::error_code problem;
  std::filesystem::create_directories(folder, problem);
  if (!problem) return;
  errno = problem.value();
  fail_with_errno("create", folder);
}

Volume volume_of(const std::filesystem::path& path) {
  std::filesystem::path existing = std::filesystem::absolute(path);
  struct stat status{};
  while (stat(existing.c_str(), &status) != 0 && existing.has_relative_path()) existing = existing.parent_path();
  struct statvfs space{};
  // Some network file systems report no size. Writing will tell.
  if (statvfs(existing.c_str(), &space) != 0 || space.f_blocks == 0) return {status.st_dev, UINT64_MAX};
  return {status.st_dev, static_cast<uint64_t>(space.f_bavail) * space.f_frsize};
}

FileLock::FileLock(const std::filesystem::path& path, const std::function<void()>& before_waiting) {
  make_folders(path.parent_path());
  descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with_errno("create", path);
  // On a file system without locks, the work goes on without one.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  before_waiting();
  while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
  }
}

FileLock::~FileLock() { close(descriptor_); }

GrowingFile::GrowingFile(std::filesystem::path path) : path_(std::move(path)) {
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0666);
  struct stat status{};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) fail_with_errno("create", path_);
  size_ = status.st_size;
}

GrowingFile::~GrowingFile() { close(descriptor_); }

void GrowingFile::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("write", path_);
    size_ += count;
    bytes = bytes.subspan(count);
  }
}

void GrowingFile::clear() {
  if (ftruncate(descriptor_, 0) != 0) fail_with_errno("write", path_);
  size_ = 0;
}

void GrowingFile::commit_as(const std::filesystem::path& path) {
  if (fsync(descriptor_) != 0) fail_with_errno("write", path_);
  if (rename(path_.c_str(), path.c_str()) != 0) fail_with_errno("create", path);
  path_ = path;
}

}  // namespace benthic
