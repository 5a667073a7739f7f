#pragma once

#include <compare>
#include <cstddef>
#include <span>
#include <vector>

#include "memory/history.h"

namespace benthic {

// A checkpoint's bytes are its slot of recurrent state, if the model has one, and then its hidden row as F32.
inline constexpr int kCheckpointPart = -1;

// Names one page or checkpoint by all the tokens up to its end.
struct TierKey {
  int part = 0;                   // a page group's index, or kCheckpointPart
  Hash before;                    // chained over the whole pages before this one; zero for the first
  std::vector<Element> elements;  // from the page's start: 1 to kPageTokens of them

  auto operator<=>(const TierKey&) const = default;
};

// The `before` of the page that follows a whole page.
Hash chain_hash(const Hash& before, std::span<const Element> elements);

// Storage below RAM, for one model, KV type, back end and numerics version: keeping those apart is the tier's job.
//
// The engine offers a page when its last token has been computed, a sequence's partial last page when the sequence
// ends or pauses, and a checkpoint, after its window pages, when it is taken. It asks when a request starts and RAM
// lacks some of the prompt. It calls from one thread at a time, between steps, so write() should only queue.
// A tier may lose any entry at any time, and never throws. A page serves every prefix of its elements, so a partial
// page is redundant beside a longer one of the same part. A checkpoint serves its exact position only.
class Tier {
 public:
  virtual ~Tier() = default;

  virtual bool contains(const TierKey& key) = 0;
  // Keys with its part and `before`, those still queued for writing included: at least each one that `near` starts
  // with, and one that has the longest start in common with it.
  virtual std::vector<TierKey> list(const TierKey& near) = 0;
  // Fills `out`. False if the entry is gone, damaged or of another size; it should not be listed again.
  virtual bool read(const TierKey& key, std::span<std::byte> out) = 0;

  // Asked before the bytes are gathered. False if the tier has them already or cannot take them.
  virtual bool wants(const TierKey& key, size_t bytes) = 0;
  virtual void write(TierKey key, std::vector<std::byte> bytes) = 0;
};

}  // namespace benthic
