#include "base/disk.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <utility>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/file.h"

namespace benthic {

void make_folders(const std::filesystem::path& folder) {
  std::error_code problem;
  std::filesystem::create_directories(folder, problem);
  if (!problem) return;
  errno = problem.value();
  fail_with_errno("create", folder);
}

void make_private_folder(const std::filesystem::path& folder) {
  struct stat status{};
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail_with_errno("create", folder);
  if (stat(folder.c_str(), &status) != 0) fail_with_errno("open", folder);
  if (!S_ISDIR(status.st_mode)) fail(ErrorKind::io, "{} is not a folder; move it away", folder.string());
  if (status.st_uid != geteuid()) fail(ErrorKind::io, "{} belongs to another user", folder.string());
  const bool is_private = (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
  if (!is_private && chmod(folder.c_str(), status.st_mode & S_IRWXU) != 0) fail_with_errno("protect", folder);
}

double seconds_since_change(const std::filesystem::path& path) {
  struct stat status{};
  timespec now{};
  if (stat(path.c_str(), &status) != 0 || clock_gettime(CLOCK_REALTIME, &now) != 0) return 0;
  return static_cast<double>(now.tv_sec - status.st_ctim.tv_sec) +
         static_cast<double>(now.tv_nsec - status.st_ctim.tv_nsec) * 1e-9;
}

void survive_file_size_limit() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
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
  const size_t written = write_all(descriptor_, bytes);
  size_ += written;
  if (written < bytes.size()) fail_with_errno("write", path_);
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
