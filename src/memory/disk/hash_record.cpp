#include "memory/disk/hash_record.h"

#include <algorithm>
#include <utility>

#include "base/disk.h"
#include "base/error.h"

namespace benthic {
namespace {

struct Record {
  Hash contents;
  Hash seal;  // ties the hash to the files' stamps, and shows damage
};

}  // namespace

// The record is named after the paths, so that a file's new one replaces its old one.
HashRecord::HashRecord(std::vector<std::shared_ptr<const InputFile>> files, const std::filesystem::path& folder,
                       std::string_view part, double settling_seconds)
    : files_(std::move(files)), settling_seconds_(settling_seconds) {
  Hasher name;
  std::error_code ignored;
  for (const auto& file : files_) name.add_text(std::filesystem::canonical(file->path(), ignored).native());
  if (!part.empty()) name.add_text(part);
  path_ = folder / name.finish().hex();
}

std::optional<Hash> HashRecord::recall() const {
  Record record;
  try {
    InputFile(path_).read(0, std::as_writable_bytes(std::span(&record, 1)));
  } catch (const Error&) {
    return std::nullopt;
  }
  if (record.seal != seal_of(record.contents)) return std::nullopt;
  return record.contents;
}

std::optional<Hash> HashRecord::renew(const std::function<std::optional<Hash>()>& hash) const {
  const bool had_settled = std::ranges::all_of(
      files_, [&](const auto& file) { return seconds_since_change(file->path()) >= settling_seconds_; });
  const std::optional<Hash> contents = hash();
  if (contents && had_settled && is_current()) write(*contents);
  return contents;
}

bool HashRecord::is_current() const {
  try {
    return std::ranges::all_of(files_,
                               [](const auto& file) { return InputFile(file->path()).stamp() == file->stamp(); });
  } catch (const Error&) {
    return false;
  }
}

Hash HashRecord::seal_of(const Hash& contents) const {
  Hasher hasher;
  for (const auto& file : files_) hasher.add_text(file->stamp());
  return hasher.add(contents).finish();
}

void HashRecord::write(const Hash& contents) const {
  const Record record{contents, seal_of(contents)};
  try {
    make_private_folder(path_.parent_path());
    AtomicFile output(path_, AtomicFile::Access::owner);
    output.write(std::as_bytes(std::span(&record, 1)));
    output.commit(AtomicFile::Durability::cached);
  } catch (const Error&) {
    // A cache that cannot be written can still be read. The files will be hashed again next time.
  }
}

}  // namespace benthic
