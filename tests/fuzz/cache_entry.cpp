// Edits to an entry of the disk cache, and the name of a stray file beside it.

#include "base/file.h"
#include "fuzz/support/edits.h"
#include "fuzz/support/target.h"
#include "memory/disk/disk_tier.h"
#include "memory/disk/entry.h"
#include "support/damage.h"

namespace benthic::fuzz {
namespace {

// From the table in docs/cache.md.
constexpr size_t kPayloadChecksumAt = 48;
constexpr size_t kPayloadBytesAt = 64;
constexpr size_t kFieldBytes = 128;
constexpr size_t kChecksumAt = kEntryHeaderBytes - sizeof(Hash);

const TierKey kKey{.elements = {{7}, {8, {1, 2}}, {9}}};
const std::vector<std::byte> kPayload(300, std::byte{5});

DiskTierOptions tier_options() { return {.folder = scratch_folder(), .budget = 1 << 20, .threads = 1}; }

std::filesystem::path write_sound_entry() {
  DiskTier tier(tier_options());
  tier.write(kKey, kPayload);
  tier.flush();
  return files_below(scratch_folder(), "page").at(0);
}

void repair(std::string& entry) {
  if (entry.size() < kEntryHeaderBytes) return;
  const Hash chunk = hash_of(std::string_view(entry).substr(kEntryHeaderBytes));
  put(entry, kPayloadChecksumAt, hash_bytes(std::as_bytes(std::span(&chunk, 1))));
  put(entry, kPayloadBytesAt, uint64_t{entry.size() - kEntryHeaderBytes});
  put(entry, kChecksumAt, hash_of(std::string_view(entry).substr(0, kChecksumAt)));
}

}  // namespace

void try_input(std::string_view input) {
  static const std::filesystem::path path = write_sound_entry();
  static const std::string sound = read_file(path);
  const std::vector<std::string_view> parts = parts_of(input, 2);
  const std::optional<EntryName> name = EntryName::parse(parts[1]);
  require(!name || name->text() == parts[1], "an entry has one name");

  std::string_view edits = parts[0];
  const bool is_repaired = take<uint8_t>(edits) % 2 == 1;
  std::string entry = edited(sound, edits, kFieldBytes);
  if (is_repaired) repair(entry);
  const std::filesystem::path stray = name ? path.parent_path() / parts[1] : path;
  for (const std::filesystem::path& file : {stray, path}) write_scratch_file(file, entry);

  DiskTier tier(tier_options());
  for (const TierKey& key : tier.list(kKey)) {
    require(key == kKey || (name && EntryName::of(key) == *name), "a listed key is the one in its file's name");
  }
  std::vector<std::byte> payload(kPayload.size());
  const bool is_hit = tier.read(kKey, payload);
  require(is_hit || entry != sound, "a sound entry is a hit");
  require(!is_hit || is_repaired || entry == sound, "a damaged entry is a miss");
  require(is_hit || !tier.contains(kKey), "a miss is not offered again");
  if (is_hit) {
    require(std::ranges::equal(payload, std::as_bytes(std::span(entry)).subspan(kEntryHeaderBytes)),
            "a hit gives the file's payload");
  }
  std::filesystem::remove(stray);
}

}  // namespace benthic::fuzz
