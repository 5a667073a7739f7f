#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "memory/tier.h"

namespace benthic {

// Finds entries that resemble a key. All that follow the same pages are in one folder, so thousands of conversations
// with one system prompt crowd it. The keys of a crowded folder stay in memory, and it is listed again only once in
// many look-ups: until then, what other processes add to it is found only by its exact key.
class KeyIndex {
 public:
  // Nothing if the file is not a sound entry.
  using KeyReader = std::function<std::optional<TierKey>(const std::filesystem::path&)>;
  using Check = std::function<bool(const TierKey&)>;

  // As Tier::list. `folder` is that of near.before. A remembered key is given only if it `is_there`.
  std::vector<TierKey> find(const TierKey& near, const std::filesystem::path& folder, const KeyReader& read_key,
                            const Check& is_there);
  // For an entry that this process writes.
  void add(const TierKey& key);

 private:
  using Place = std::pair<int, Hash>;  // a part and a `before`
  struct Listing {
    std::set<TierKey> keys;
    std::map<std::string, std::set<TierKey>::iterator> by_name;
    size_t looks_left = 0;  // before the folder is listed again

    void add(std::string name, TierKey key);
    void refresh(int part, const std::filesystem::path& folder, const KeyReader& read_key);
    std::vector<TierKey> around(TierKey near) const;
  };

  void make_room_beside(const Place& kept);

  std::map<Place, Listing> crowded_;
};

}  // namespace benthic
