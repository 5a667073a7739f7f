#pragma once

// The split back end's buffers, each of which stands for up to two real ones.

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "compute/backend.h"

namespace benthic::split {

enum Side { kCpu, kDevice };
inline constexpr std::array kSides{kCpu, kDevice};
constexpr Side other_than(Side side) { return side == kCpu ? kDevice : kCpu; }

struct Sides {
  std::array<Backend*, 2> backends{};
  Side first = kCpu;  // where the first layer is
  int failures = 0;   // of either back end, so far
};

// Consecutive bytes of a buffer, as they lie in a real one.
struct Piece {
  Side side;
  Buffer* buffer;
  size_t offset;
  size_t bytes;
};

class SplitBuffer : public Buffer {
 public:
  // Where to read a range, in order.
  virtual std::vector<Piece> locate(size_t offset, size_t bytes) const = 0;
  // Where to write a range, in order. `near` is where the new bytes are.
  virtual std::vector<Piece> claim(size_t offset, size_t bytes, Side near) = 0;
  // Where a range takes memory.
  virtual std::vector<Piece> footprint(size_t offset, size_t bytes) const = 0;
};

// Rows that either side may use. Each has a copy, once it needs one, and each byte is up to date in one or both.
class MirroredBuffer final : public SplitBuffer {
 public:
  struct Range {
    size_t offset;
    size_t bytes;
  };

  MirroredBuffer(const Sides& sides, size_t bytes);

  std::vector<Piece> locate(size_t offset, size_t bytes) const override;
  std::vector<Piece> claim(size_t offset, size_t bytes, Side near) override;
  std::vector<Piece> footprint(size_t offset, size_t bytes) const override;

  Buffer& copy_on(Side side) const;
  // Where the first of the values was computed. Those from outside count as the first layer's.
  Side origin(const Rows& rows) const { return at(rows.offset * sizeof(float))->second.origin; }
  // The parts of the rows that are out of date on a side.
  std::vector<Range> stale(const Rows& rows, Side side);
  void note_copied(const Range& range);
  void note_computed(const Rows& rows, Side side);

 private:
  struct State {
    Side origin;
    std::array<bool, 2> is_fresh;

    bool operator==(const State&) const = default;
  };
  // By the offset at which each starts to hold. Neighbours differ.
  using States = std::map<size_t, State>;

  States::const_iterator at(size_t offset) const { return std::prev(states_.upper_bound(offset)); }
  // Null unless one state holds for the rows and for the gaps between them.
  const State* sole_state(const Rows& rows) const;
  template <class Visit>
  void for_states(const Range& range, const Visit& visit) const;
  template <class Change>
  void change(const Range& range, const Change& apply);

  const Sides& sides_;
  const size_t bytes_;
  mutable std::array<std::unique_ptr<Buffer>, 2> copies_;
  States states_;
  int known_failures_;
};

// Pages or slots. Each side has a pool of its own layers' parts, and nothing is in both.
class StripedPool final : public SplitBuffer {
 public:
  // A layer's part of every unit, as a store names it.
  struct Place {
    Side side;
    Buffer* pool;
    size_t unit_bytes;
    size_t offset;
  };

  StripedPool(const Sides& sides, size_t unit_bytes, size_t units, std::span<const LayerPart> parts, int cpu_layers);

  std::vector<Piece> locate(size_t offset, size_t bytes) const override;
  std::vector<Piece> claim(size_t offset, size_t bytes, Side /*near*/) override { return locate(offset, bytes); }
  std::vector<Piece> footprint(size_t offset, size_t bytes) const override;

  Place place_of(size_t offset) const;

 private:
  // Neighbouring parts on one side.
  struct Stripe {
    Side side;
    size_t offset;
    size_t bytes;
    size_t side_offset;
  };

  const Stripe& stripe_at(size_t offset) const;

  const size_t unit_bytes_;
  std::vector<Stripe> stripes_;
  std::array<size_t, 2> side_unit_bytes_{};
  std::array<std::unique_ptr<Buffer>, 2> pools_;
};

}  // namespace benthic::split
