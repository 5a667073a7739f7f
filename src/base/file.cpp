#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/whole_input.h"

namespace benthic {
namespace {

std::string temporary_name(const std::filesystem::path& path) {
  static std::atomic<unsigned> counter;
  std::string name = fmt::format("{}.{}-{}.partial", path.string(), getpid(), counter++);
  unlink(name.c_str());  // left by a killed process that had our id
  return name;
}

// A file with no name vanishes even if the process is killed. Returns -1 where the system has no such files.
int open_unnamed([[maybe_unused]] const std::filesystem::path& path, [[maybe_unused]] mode_t mode) {
#ifdef O_TMPFILE
  if (access("/proc/self/fd", X_OK) == 0) {
    return open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  }
#endif
  return -1;
}

}  // namespace

void fail_with_errno(const char* action, const std::filesystem::path& path) {
  const int code = errno;
  const char* remedy = "";
  if (code == ENOENT) remedy = "; check the path";
  if (code == ENOSPC || code == EDQUOT) remedy = "; free some space and try again";
  if (code == EACCES || code == EROFS) remedy = "; check its permissions";
  if (code == EMFILE) remedy = "; raise the limit with ulimit -n";
  // A shortage passes, and says nothing about the file.
  const bool is_shortage = code == ENOMEM || code == EMFILE || code == ENFILE;
  const ErrorKind kind = code == ENOENT ? ErrorKind::not_found : is_shortage ? ErrorKind::out_of_memory : ErrorKind::io;
  fail(kind, "cannot {} {}: {}{}", action, path.string(), std::generic_category().message(code), remedy);
}

InputFile::InputFile(std::filesystem::path path) : path_(std::move(path)) {
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) fail_with_errno("open", path_);
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail(ErrorKind::invalid_argument, "{} is not a regular file; give the path of one", path_.string());
  }
  size_ = status.st_size;
  stamp_ = fmt::format("{}-{}-{}-{}.{}-{}.{}", status.st_dev, status.st_ino, size_, status.st_mtim.tv_sec,
                       status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

InputFile::~InputFile() {
  if (mapping_ != nullptr) munmap(mapping_, size_);
  close(descriptor_);
}

void InputFile::read(uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno("read", path_);
    if (count == 0) {
      fail(ErrorKind::malformed, "{} is truncated: it has no byte {}; fetch it again", path_.string(), offset);
    }
    offset += count;
    out = out.subspan(count);
  }
}

void InputFile::will_read(uint64_t offset, uint64_t bytes) const {
  posix_fadvise(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(bytes), POSIX_FADV_WILLNEED);
}

std::span<const std::byte> InputFile::mapped() const {
  if (size_ == 0) return {};
  std::call_once(map_once_, [this] {
    void* mapping = mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_, 0);
    if (mapping == MAP_FAILED) fail_with_errno("map", path_);
    mapping_ = mapping;
  });
  return {static_cast<const std::byte*>(mapping_), size_};
}

AtomicFile::AtomicFile(std::filesystem::path path, Access access) : path_(std::move(path)) {
  std::error_code ignored;
  const auto status = std::filesystem::status(path_, ignored);
  if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)) {
    fail(ErrorKind::invalid_argument, "cannot write {}: it is not a regular file; choose another path", path_.string());
  }
  const mode_t mode = access == Access::owner ? 0600 : 0666;
  descriptor_ = open_unnamed(path_, mode);
  if (descriptor_ >= 0) return;
  temporary_ = temporary_name(path_);
  descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
  if (descriptor_ < 0) fail_with_errno("create", path_);
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  const size_t written = write_all(descriptor_, bytes);
  size_ += written;
  if (written < bytes.size()) fail_with_errno("write", path_);
}

void AtomicFile::commit(Durability durability) {
  if (durability == Durability::synced && fsync(descriptor_) != 0) fail_with_errno("write", path_);
  if (temporary_.empty()) {
    temporary_ = temporary_name(path_);
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      fail_with_errno("create", path_);
    }
  }
  if (rename(temporary_.c_str(), path_.c_str()) != 0) fail_with_errno("create", path_);
  temporary_.clear();
}

std::string read_file(const std::filesystem::path& path) {
  const auto closer = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(closer)> file(std::fopen(path.c_str(), "rbe"), closer);
  if (!file) fail_with_errno("open", path);
  std::string text;
  if (struct stat status{}; fstat(fileno(file.get()), &status) == 0 && S_ISREG(status.st_mode)) {
    check_whole_input_size(status.st_size, path.string());
    text.reserve(status.st_size);
  }
  std::array<char, 65536> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    check_whole_input_size(text.size() + count, path.string());
    text.append(chunk.data(), count);
  }
  if (std::ferror(file.get()) != 0) fail_with_errno("read", path);
  return text;
}

}  // namespace benthic
