#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "memory/tier.h"

namespace benthic {

// A tier that keeps everything in a map. It outlives engines as a disk outlives processes.
class MemoryTier final : public Tier {
 public:
  bool contains(const TierKey& key) override { return entries.contains(key); }

  std::vector<TierKey> list(const TierKey& near) override {
    std::vector<TierKey> keys;
    for (auto entry = entries.lower_bound({near.part, near.before}); entry != entries.end(); ++entry) {
      if (entry->first.part != near.part || entry->first.before != near.before) break;
      keys.push_back(entry->first);
    }
    return keys;
  }

  bool read(const TierKey& key, std::span<std::byte> out) override {
    const auto found = entries.find(key);
    if (found == entries.end()) return false;
    if (found->second.size() != out.size()) {
      entries.erase(found);
      return false;
    }
    std::ranges::copy(found->second, out.begin());
    return true;
  }

  bool wants(const TierKey& key, size_t) override { return !contains(key); }

  void write(TierKey key, std::vector<std::byte> bytes) override {
    ++writes;
    entries[std::move(key)] = std::move(bytes);
  }

  // The entry is still listed, and fails when it is read.
  void damage(size_t index) { std::next(entries.begin(), static_cast<ptrdiff_t>(index))->second.clear(); }

  std::map<TierKey, std::vector<std::byte>> entries;
  int writes = 0;
};

}  // namespace benthic
