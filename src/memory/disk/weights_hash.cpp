#include "memory/disk/weights_hash.h"

#include <algorithm>

namespace benthic {
namespace {

constexpr size_t kChunkBytes = size_t{256} << 10;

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

WeightsHash::WeightsHash(const std::vector<std::shared_ptr<const InputFile>>& files,
                         const std::filesystem::path& folder, double settling_seconds) {
  for (const auto& file : files) {
    const HashRecord record({file}, folder, {}, settling_seconds);
    parts_.push_back({file, record, record.recall()});
  }
}

uint64_t WeightsHash::unread_bytes() const {
  uint64_t bytes = 0;
  for (const Part& part : parts_) bytes += part.recalled ? 0 : part.file->size();
  return bytes;
}

std::optional<Hash> WeightsHash::compute(const std::stop_token& stop) const {
  Hasher all;
  for (const Part& part : parts_) {
    const std::optional<Hash> hash =
        part.recalled ? part.recalled : part.record.renew([&] { return hash_file(*part.file, stop); });
    if (!hash || (!part.recalled && !is_current())) return std::nullopt;
    all.add(*hash);
  }
  return all.finish();
}

bool WeightsHash::is_current() const {
  return std::ranges::all_of(parts_, [](const Part& part) { return part.record.is_current(); });
}

}  // namespace benthic
