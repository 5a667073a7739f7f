#include "base/confined_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <deque>
#include <memory>

#include "base/error.h"
#include "base/file.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;

std::deque<std::string> names_in(const fs::path& path) {
  std::deque<std::string> names;
  for (const fs::path& name : path.relative_path()) {
    if (!name.empty() && name != ".") names.push_back(name);
  }
  return names;
}

FolderItem::Kind kind_of(mode_t mode) {
  if (S_ISREG(mode)) return FolderItem::Kind::file;
  if (S_ISDIR(mode)) return FolderItem::Kind::folder;
  return S_ISLNK(mode) ? FolderItem::Kind::link : FolderItem::Kind::other;
}

[[noreturn]] void refuse_special_file(const fs::path& path) {
  fail(ErrorKind::invalid_argument, "{} is neither a regular file nor a folder", path.string());
}

}  // namespace

// The way from the root to one file.
class ConfinedFolder::Walk {
 public:
  Walk(const ConfinedFolder& root, const std::string& asked) : root_(root), asked_(asked) {}

  ConfinedFile to_the_end() {
    follow(asked_);
    while (!names_.empty()) {
      const std::string name = std::move(names_.front());
      names_.pop_front();
      name == ".." ? leave() : enter(name);
    }
    return {opened_.empty() ? open_here(".", O_DIRECTORY) : std::move(opened_.back()), path_};
  }

 private:
  int here() const { return (opened_.empty() ? root_.descriptor_ : opened_.back()).number(); }

  [[noreturn]] void refuse() const {
    fail(ErrorKind::invalid_argument, "{} is outside the folder that may be read; give a path inside it", asked_);
  }

  void follow(const fs::path& path) {
    std::deque<std::string> names = names_in(path);
    if (path.is_absolute()) {
      const auto begins_path = [&names](const fs::path& spelling) {
        const std::deque<std::string> start = names_in(spelling);
        return std::ranges::mismatch(start, names).in1 == start.end();
      };
      const auto spelling = std::ranges::find_if(root_.spellings_, begins_path);
      if (spelling == root_.spellings_.end()) refuse();
      names.erase(names.begin(), names.begin() + std::ssize(names_in(*spelling)));
      opened_.clear();
      path_.clear();
    }
    names_.insert(names_.begin(), names.begin(), names.end());
  }

  // Back to a folder that is open already, since the system's ".." leads elsewhere once a folder has been moved.
  void leave() {
    if (opened_.empty()) refuse();
    opened_.pop_back();
    path_ = path_.parent_path();
  }

  void enter(const std::string& name) {
    struct stat status{};
    if (fstatat(here(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) fail_with_errno("open", asked_);
    const FolderItem::Kind kind = kind_of(status.st_mode);
    if (kind == FolderItem::Kind::link) return follow(target_of(name));
    // Merely opening a device or a pipe can have effects.
    if (kind == FolderItem::Kind::other) refuse_special_file(asked_);
    opened_.push_back(open_here(name, names_.empty() ? 0 : O_DIRECTORY));
    path_ /= name;
  }

  Descriptor open_here(const std::string& name, int flags) const {
    Descriptor file(openat(here(), name.c_str(), flags | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file) fail_with_errno("open", asked_);
    return file;
  }

  std::string target_of(const std::string& link) {
    if (++links_ > kMostLinks) fail(ErrorKind::invalid_argument, "{} leads through too many symbolic links", asked_);
    std::array<char, PATH_MAX> target;
    const ssize_t size = readlinkat(here(), link.c_str(), target.data(), target.size());
    if (size < 0) fail_with_errno("open", asked_);
    return {target.data(), static_cast<size_t>(size)};
  }

  const ConfinedFolder& root_;
  const std::string& asked_;
  std::deque<std::string> names_;   // still to go
  std::vector<Descriptor> opened_;  // one for each name in path_
  fs::path path_;
  int links_ = 0;
};

ConfinedFolder::ConfinedFolder(const fs::path& root)
    : descriptor_(::open(root.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (!descriptor_) fail_with_errno("open the folder", root);
  spellings_ = {canonical(root), absolute(root)};
}

ConfinedFile ConfinedFolder::open(const std::string& path) const {
  if (path.size() >= PATH_MAX || path.find('\0') != std::string::npos) {
    fail(ErrorKind::invalid_argument, "a path must be shorter than {} bytes, and have no zero byte", PATH_MAX);
  }
  return Walk(*this, path).to_the_end();
}

ConfinedFile::ConfinedFile(Descriptor descriptor, fs::path path)
    : descriptor_(std::move(descriptor)), path_(std::move(path)) {
  struct stat status{};
  if (fstat(descriptor_.number(), &status) != 0) fail_with_errno("open", path_);
  is_folder_ = S_ISDIR(status.st_mode);
  if (!is_folder_ && !S_ISREG(status.st_mode)) refuse_special_file(path_);
  size_ = status.st_size;
}

size_t ConfinedFile::read(std::span<char> out) {
  while (true) {
    const ssize_t count = ::read(descriptor_.number(), out.data(), out.size());
    if (count >= 0) return count;
    if (errno != EINTR) fail_with_errno("read", path_);
  }
}

std::vector<FolderItem> ConfinedFile::items() const {
  Descriptor own(openat(descriptor_.number(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const auto closer = [](DIR* stream) { closedir(stream); };
  const std::unique_ptr<DIR, decltype(closer)> stream(own ? fdopendir(own.number()) : nullptr, closer);
  if (!stream) fail_with_errno("list", path_);
  own.release();

  std::vector<FolderItem> items;
  while (const dirent* entry = readdir(stream.get())) {
    const std::string name = entry->d_name;
    struct stat status{};
    if (name == "." || name == "..") continue;
    if (fstatat(descriptor_.number(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    items.push_back({name, kind_of(status.st_mode)});
  }
  std::ranges::sort(items, {}, &FolderItem::name);
  return items;
}

}  // namespace benthic
