#include "memory/disk/weights_hash.h"

#include <algorithm>
#include <utility>

#include "base/disk.h"
#include "base/error.h"

namespace benthic {
namespace {

constexpr size_t kChunkBytes = size_t{256} << 10;

struct Record {
  Hash contents;
  Hash seal;  // ties the hash to the file's stamp, and shows damage
};

Hash seal_of(const InputFile& file, const Hash& contents) {
  return Hasher().add_text(file.stamp()).add(contents).finish();
}

std::optional<Hash> hash_file(const InputFile& file, const std::stop_token& stop) {
  Hasher hasher;
  std::vector<std::byte> buffer(kChunkBytes);
  for (uint64_t offset = 0; offset < file.size(); offset += kChunkBytes) {
    if (stop.stop_requested()) return std::nullopt;
    const std::span chunk(buffer.data(), std::min<uint64_t>(kChunkBytes, file.size() - offset));
    file.read(offset, chunk);
    hasher.add_bytes(chunk);
  }
  return hasher.finish();
}

}  // namespace

WeightsHash::WeightsHash(std::vector<std::shared_ptr<const InputFile>> files, std::filesystem::path folder,
                         double settling_seconds)
    : files_(std::move(files)), folder_(std::move(folder)), settling_seconds_(settling_seconds) {
  for (const auto& file : files_) recalled_.push_back(recall(*file));
}

uint64_t WeightsHash::unread_bytes() const {
  uint64_t bytes = 0;
  for (size_t index = 0; index < files_.size(); ++index) bytes += recalled_[index] ? 0 : files_[index]->size();
  return bytes;
}

std::optional<Hash> WeightsHash::compute(const std::stop_token& stop) const {
  Hasher all;
  for (size_t index = 0; index < files_.size(); ++index) {
    const InputFile& file = *files_[index];
    std::optional<Hash> hash = recalled_[index];
    if (!hash) {
      const bool had_settled = seconds_since_change(file.path()) >= settling_seconds_;
      hash = hash_file(file, stop);
      if (!hash || !is_current()) return std::nullopt;
      if (had_settled) remember(file, *hash);
    }
    all.add(*hash);
  }
  return all.finish();
}

bool WeightsHash::is_current() const {
  try {
    return std::ranges::all_of(files_,
                               [](const auto& file) { return InputFile(file->path()).stamp() == file->stamp(); });
  } catch (const Error&) {
    return false;
  }
}

// Named after the path, so that a file's new record replaces its old one.
std::filesystem::path WeightsHash::record_path(const InputFile& file) const {
  std::error_code ignored;
  return folder_ / Hasher().add_text(std::filesystem::canonical(file.path(), ignored).native()).finish().hex();
}

std::optional<Hash> WeightsHash::recall(const InputFile& file) const {
  Record record;
  try {
    InputFile(record_path(file)).read(0, std::as_writable_bytes(std::span(&record, 1)));
  } catch (const Error&) {
    return std::nullopt;
  }
  if (record.seal != seal_of(file, record.contents)) return std::nullopt;
  return record.contents;
}

void WeightsHash::remember(const InputFile& file, const Hash& hash) const {
  const Record record{hash, seal_of(file, hash)};
  try {
    make_private_folder(folder_);
    AtomicFile output(record_path(file), AtomicFile::Access::owner);
    output.write(std::as_bytes(std::span(&record, 1)));
    output.commit(AtomicFile::Durability::cached);
  } catch (const Error&) {
    // A cache that cannot be written can still be read. The file will be hashed again next time.
  }
}

}  // namespace benthic
