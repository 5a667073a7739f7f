#include "memory/disk/key_index.h"

#include <algorithm>
#include <utility>

#include "memory/disk/entry.h"
#include "memory/disk/state_folder.h"

namespace benthic {
namespace {

// A folder with more is crowded. On average, a look-up lists this many names.
constexpr size_t kFewEntries = 32;
// Of 3 KiB each.
constexpr size_t kMostKeys = 1 << 14;

}  // namespace

std::vector<TierKey> KeyIndex::find(const TierKey& near, const std::filesystem::path& folder, const KeyReader& read_key,
                                    const Check& is_there) {
  const Place place{near.part, near.before};
  Listing& listing = crowded_[place];
  if (listing.looks_left == 0) {
    listing.refresh(near.part, folder, read_key);
    if (listing.keys.size() <= kFewEntries) {
      const Listing few = std::move(crowded_.extract(place).mapped());
      std::vector<TierKey> keys(few.keys.begin(), few.keys.end());
      std::erase_if(keys, std::not_fn(is_there));
      return keys;
    }
    make_room_beside(place);
  } else {
    --listing.looks_left;
  }
  while (true) {
    std::vector<TierKey> keys = listing.around(near);
    const auto gone = std::ranges::find_if_not(keys, is_there);
    if (gone == keys.end()) return keys;
    listing.by_name.erase(EntryName::of(*gone).text());
    listing.keys.erase(*gone);
  }
}

void KeyIndex::add(const TierKey& key) {
  const auto found = crowded_.find({key.part, key.before});
  if (found != crowded_.end()) found->second.add(EntryName::of(key).text(), key);
}

void KeyIndex::make_room_beside(const Place& kept) {
  size_t keys = 0;
  for (const auto& [place, listing] : crowded_) keys += listing.keys.size();
  if (keys > kMostKeys) std::erase_if(crowded_, [&](const auto& entry) { return entry.first != kept; });
}

void KeyIndex::Listing::add(std::string name, TierKey key) {
  by_name[std::move(name)] = keys.insert(std::move(key)).first;
}

// A name is a hash of the key, so a known one need not be read again.
void KeyIndex::Listing::refresh(int part, const std::filesystem::path& folder, const KeyReader& read_key) {
  Listing known = std::exchange(*this, {});
  for (const std::filesystem::path& path : paths_in(folder)) {
    std::string name = path.filename();
    if (const auto found = known.by_name.find(name); found != known.by_name.end()) {
      add(std::move(name), std::move(known.keys.extract(found->second).value()));
      known.by_name.erase(found);
    } else if (const std::optional<EntryName> parsed = EntryName::parse(name); parsed && parsed->part == part) {
      if (std::optional<TierKey> key = read_key(path)) add(std::move(name), std::move(*key));
    }
  }
  looks_left = keys.size() / kFewEntries;
}

// In sorted order, the keys that share most with `near` are beside it, and its prefixes come before it.
std::vector<TierKey> KeyIndex::Listing::around(TierKey near) const {
  std::vector<TierKey> found;
  auto after = keys.upper_bound(near);
  if (after != keys.end()) found.push_back(*after);
  for (; after != keys.begin() && !near.elements.empty(); after = keys.upper_bound(near)) {
    const TierKey& before = found.emplace_back(*std::prev(after));
    const auto [in_near, in_before] = std::ranges::mismatch(near.elements, before.elements);
    near.elements.erase(in_before == before.elements.end() ? std::prev(in_near) : in_near, near.elements.end());
  }
  return found;
}

}  // namespace benthic
