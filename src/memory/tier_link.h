#pragma once

#include <optional>
#include <vector>

#include "memory/history.h"
#include "memory/sequence_state.h"
#include "memory/tier.h"

namespace benthic {

// Offers sequences' state to the tier below RAM.
class TierWriter {
 public:
  TierWriter(Tier& tier, Pools& pools, const StateLayout& layout) : tier_(tier), pools_(pools), layout_(layout) {}

  void offer_whole_pages(SequenceState& state, const History& history);
  void offer_partial_page(SequenceState& state, const History& history);
  void offer_checkpoint(SequenceState& state, const History& history);

 private:
  void offer_page(SequenceState& state, const History& history, int group, int page);

  Tier& tier_;
  Pools& pools_;
  const StateLayout& layout_;
};

// Finds and reads what the tier has of one history.
class TierReader {
 public:
  struct Match {
    int length = 0;
    bool diverges = false;  // both the history and a stored page go on, differently
  };

  TierReader(Tier& tier, Pools& pools, const StateLayout& layout, const History& history, int hidden_size)
      : tier_(tier), pools_(pools), layout_(layout), history_(history), hidden_size_(hidden_size) {}

  // How far the groups that keep everything have pages without a gap, counting from a page's start.
  Match match_pages(int first_page);
  // The deepest position in (after, most] that has a checkpoint with all its window pages, or 0.
  int find_checkpoint(int after, int most);

  // Reads a page that holds the history's tokens as far as `end`, or all of its own.
  bool read_page(int group, int page, int end, Unit into);
  // Reads the checkpoint at state.length into the state's slot and hidden row.
  bool read_checkpoint(SequenceState& state);

 private:
  struct StoredPage {
    TierKey key;
    int match_end = 0;
  };

  StoredPage closest_page(int group, int page);
  bool has_window_pages(int position);

  Tier& tier_;
  Pools& pools_;
  const StateLayout& layout_;
  const History& history_;
  int hidden_size_;
  std::vector<Hash> chain_;
  std::vector<std::byte> bytes_;
};

}  // namespace benthic
