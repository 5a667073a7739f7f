#include "memory/disk/state_folder.h"

#include <algorithm>
#include <cerrno>
#include <functional>
#include <map>
#include <tuple>
#include <utility>

#include "base/disk.h"
#include "base/file.h"
#include "compute/stores.h"

namespace benthic {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kBlockBytes = 4096;
constexpr uint64_t kLargestDefaultBudget = uint64_t{10} << 30;

// Links are left out, so nothing outside the root is ever counted or removed.
std::map<Hash, fs::path> folders_named_by_hash(const fs::path& parent) {
  std::map<Hash, fs::path> folders;
  std::error_code ignored;
  for (const fs::path& path : paths_in(parent)) {
    const std::optional<Hash> hash = parse_hash(path.filename().native());
    if (hash && fs::is_directory(fs::symlink_status(path, ignored))) folders[*hash] = path;
  }
  return folders;
}

void remove_file(const fs::path& path) {
  std::error_code problem;
  fs::remove(path, problem);
  if (!problem) return;
  errno = problem.value();
  fail_with_errno("remove", path);
}

bool is_whole_page(const StoredFile& file) {
  return file.name && file.name->part != kCheckpointPart && file.name->tokens == kPageTokens;
}

}  // namespace

uint64_t space_for(uint64_t file_bytes) { return round_up(file_bytes, kBlockBytes) + kBlockBytes; }

uint64_t total_bytes(const std::vector<StoredFile>& files) {
  uint64_t total = 0;
  for (const StoredFile& file : files) total += file.bytes;
  return total;
}

void sort_by_worth(std::vector<StoredFile>& files) {
  std::ranges::sort(files, std::greater(), [](const StoredFile& file) { return std::tie(file.used, file.path); });
  std::map<std::pair<Hash, Hash>, std::vector<size_t>> pages_by_end;
  for (size_t index = 0; index < files.size(); ++index) {
    if (is_whole_page(files[index])) pages_by_end[{files[index].scope, files[index].name->chain}].push_back(index);
  }

  std::vector<StoredFile> sorted;
  std::vector<bool> placed(files.size());
  for (size_t next = 0; next < files.size(); ++next) {
    std::vector<size_t> lineage = {next};
    while (const auto parents = pages_by_end.extract({files[next].scope, files[lineage.back()].before})) {
      lineage.insert(lineage.end(), parents.mapped().begin(), parents.mapped().end());
    }
    for (auto index = lineage.rbegin(); index != lineage.rend(); ++index) {
      if (!placed[*index]) sorted.push_back(files[*index]);
      placed[*index] = true;
    }
  }
  files = std::move(sorted);
}

std::vector<fs::path> paths_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem), end; !problem && entry != end; entry.increment(problem)) {
    paths.push_back(entry->path());
  }
  return paths;
}

void StateFolder::create() const {
  if (root_.has_parent_path()) make_folders(root_.parent_path());
  make_private_folder(root_);
}

std::vector<StoredFile> StateFolder::scan() const {
  std::vector<StoredFile> files;
  for (const auto& [scope, scope_folder] : folders_named_by_hash(root_)) {
    for (const auto& [before, folder] : folders_named_by_hash(scope_folder)) {
      for (const fs::path& path : paths_in(folder)) {
        std::error_code gone;
        const uint64_t size = fs::file_size(path, gone);
        if (gone) continue;
        const std::optional<EntryName> name = EntryName::parse(path.filename().native());
        const fs::file_time_type used = fs::last_write_time(path, gone);
        if (!gone) files.push_back({path, scope, before, name, space_for(size), used});
      }
    }
  }
  return files;
}

uint64_t StateFolder::default_budget(uint64_t held) const {
  return std::min(kLargestDefaultBudget, volume_of(root_).free_bytes / 4 + held / 4);
}

void StateFolder::shrink(std::vector<StoredFile>& files, uint64_t bytes) const {
  for (uint64_t total = total_bytes(files); total > bytes; files.pop_back()) {
    remove_file(files.back().path);
    total -= files.back().bytes;
  }
  std::error_code in_use;
  for (const auto& [scope, scope_folder] : folders_named_by_hash(root_)) {
    bool is_empty = true;
    for (const auto& [before, folder] : folders_named_by_hash(scope_folder)) is_empty &= fs::remove(folder, in_use);
    if (!is_empty) continue;
    fs::remove(about(scope), in_use);
    fs::remove(scope_folder, in_use);
  }
}

void StateFolder::clear() const {
  std::vector<StoredFile> files = scan();
  shrink(files, 0);
  std::error_code ignored;
  if (fs::is_symlink(weights(), ignored)) return;
  for (const fs::path& path : paths_in(weights())) {
    if (parse_hash(path.filename().native())) remove_file(path);
  }
  if (fs::is_directory(weights(), ignored)) fs::remove(weights(), ignored);
}

}  // namespace benthic
