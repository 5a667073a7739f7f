#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "memory/disk/state_folder.h"

namespace benthic {

// Adds one scope's entries to the folder, and evicts those of any scope to stay within a budget.
class EntryWriter {
 public:
  // With no budget, the folder's default applies.
  EntryWriter(StateFolder folder, const Hash& scope, std::string about, std::optional<uint64_t> budget);

  // Leaves out an entry that could only fit in place of the pages before it. Throws if the disk refuses.
  void add(const TierKey& key, std::span<const std::byte> payload);

 private:
  bool make_room(const TierKey& key, uint64_t bytes);
  void store(const TierKey& key, std::span<const std::byte> payload) const;
  void remove_shorter_pages(const TierKey& key) const;

  StateFolder folder_;
  Hash scope_;
  std::string about_;
  std::optional<uint64_t> budget_;
  uint64_t allowance_ = 0;   // bytes that may be written before the folder is measured again
  std::set<Hash> left_out_;  // the ends of pages that did not fit; what follows them is of no use
};

}  // namespace benthic
