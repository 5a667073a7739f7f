#include "compute/split/buffers.h"

#include <algorithm>

#include "base/error.h"

namespace benthic::split {
namespace {

using Range = MirroredBuffer::Range;

bool is_empty(const Rows& rows) { return rows.count == 0 || rows.width == 0; }

// From the first value to the last.
Range extent_of(const Rows& rows) {
  const size_t values = static_cast<size_t>(rows.count - 1) * rows.stride + rows.width;
  return {rows.offset * sizeof(float), values * sizeof(float)};
}

// The gaps between rows hold other values, which may be fresh elsewhere.
template <class Visit>
void for_ranges(const Rows& rows, const Visit& visit) {
  if (rows.stride <= rows.width) return visit(extent_of(rows));
  for (int row = 0; row < rows.count; ++row) visit(extent_of(rows.slice(row, 1)));
}

}  // namespace

MirroredBuffer::MirroredBuffer(const Sides& sides, size_t bytes)
    : sides_(sides), bytes_(bytes), states_{{0, {sides.first, {true, true}}}}, known_failures_(sides.failures) {}

Buffer& MirroredBuffer::copy_on(Side side) const {
  if (!copies_[side]) copies_[side] = sides_.backends[side]->allocate(bytes_);
  return *copies_[side];
}

const MirroredBuffer::State* MirroredBuffer::sole_state(const Rows& rows) const {
  const Range extent = extent_of(rows);
  const auto next = states_.upper_bound(extent.offset);
  return next == states_.end() || next->first >= extent.offset + extent.bytes ? &std::prev(next)->second : nullptr;
}

template <class Visit>
void MirroredBuffer::for_states(const Range& range, const Visit& visit) const {
  const size_t end = range.offset + range.bytes;
  BENTHIC_CHECK(end <= bytes_);
  auto entry = at(range.offset);
  for (size_t start = range.offset; start < end;) {
    const State& state = (entry++)->second;
    const size_t stop = entry == states_.end() ? end : std::min(end, entry->first);
    visit(Range{start, stop - start}, state);
    start = stop;
  }
}

template <class Change>
void MirroredBuffer::change(const Range& range, const Change& apply) {
  const auto cut = [&](size_t offset) { return states_.emplace(offset, at(offset)->second).first; };
  const auto last = cut(range.offset + range.bytes);
  const auto first = cut(range.offset);
  for (auto entry = first; entry != last; ++entry) apply(entry->second);
  for (auto entry = first, after = std::next(last); entry != after;) {
    const bool is_repeated = entry != states_.begin() && std::prev(entry)->second == entry->second;
    entry = is_repeated ? states_.erase(entry) : std::next(entry);
  }
}

std::vector<Piece> MirroredBuffer::locate(size_t offset, size_t bytes) const {
  std::vector<Piece> pieces;
  for_states({offset, bytes}, [&](const Range& range, const State& state) {
    const Side side = state.is_fresh[kCpu] ? kCpu : kDevice;
    pieces.push_back({side, &copy_on(side), range.offset, range.bytes});
  });
  return pieces;
}

std::vector<Piece> MirroredBuffer::claim(size_t offset, size_t bytes, Side near) {
  Buffer& copy = copy_on(near);
  change({offset, bytes}, [&](State& state) { state = {sides_.first, {near == kCpu, near == kDevice}}; });
  return {{near, &copy, offset, bytes}};
}

std::vector<Piece> MirroredBuffer::footprint(size_t offset, size_t bytes) const {
  std::vector<Piece> pieces;
  for (const Side side : kSides) {
    if (copies_[side]) pieces.push_back({side, copies_[side].get(), offset, bytes});
  }
  return pieces;
}

std::vector<Range> MirroredBuffer::stale(const Rows& rows, Side side) {
  // What was on its way to the device when that failed may not have arrived. Constants are sent only once otherwise.
  if (known_failures_ != sides_.failures) {
    change({0, bytes_}, [](State& state) { state.is_fresh[kDevice] = !state.is_fresh[kCpu]; });
    known_failures_ = sides_.failures;
  }
  std::vector<Range> ranges;
  if (is_empty(rows)) return ranges;
  if (const State* state = sole_state(rows); state != nullptr && state->is_fresh[side]) return ranges;
  for_ranges(rows, [&](const Range& row) {
    for_states(row, [&](const Range& range, const State& state) {
      if (!state.is_fresh[side]) ranges.push_back(range);
    });
  });
  return ranges;
}

void MirroredBuffer::note_copied(const Range& range) {
  change(range, [](State& state) { state.is_fresh = {true, true}; });
}

void MirroredBuffer::note_computed(const Rows& rows, Side side) {
  if (is_empty(rows)) return;
  const State computed{side, {side == kCpu, side == kDevice}};
  if (const State* state = sole_state(rows); state != nullptr && *state == computed) return;
  for_ranges(rows, [&](const Range& row) { change(row, [&](State& state) { state = computed; }); });
}

StripedPool::StripedPool(const Sides& sides, size_t unit_bytes, size_t units, std::span<const LayerPart> parts,
                         int cpu_layers)
    : unit_bytes_(unit_bytes) {
  BENTHIC_CHECK(!parts.empty() && parts.front().offset == 0);
  std::array<std::vector<LayerPart>, 2> side_parts;
  for (size_t index = 0; index < parts.size(); ++index) {
    const LayerPart& part = parts[index];
    const Side side = part.layer < cpu_layers ? kCpu : kDevice;
    const size_t bytes = (index + 1 < parts.size() ? parts[index + 1].offset : unit_bytes) - part.offset;
    size_t& taken = side_unit_bytes_[side];
    if (stripes_.empty() || stripes_.back().side != side) stripes_.push_back({side, part.offset, 0, taken});
    side_parts[side].push_back({part.layer, taken});
    stripes_.back().bytes += bytes;
    taken += bytes;
  }
  for (const Side side : kSides) {
    if (side_parts[side].empty()) continue;
    pools_[side] = sides.backends[side]->allocate_pool(side_unit_bytes_[side], units, side_parts[side]);
  }
}

const StripedPool::Stripe& StripedPool::stripe_at(size_t offset) const {
  return *std::prev(std::ranges::upper_bound(stripes_, offset, {}, &Stripe::offset));
}

StripedPool::Place StripedPool::place_of(size_t offset) const {
  const Stripe& stripe = stripe_at(offset);
  const Side side = stripe.side;
  return {side, pools_[side].get(), side_unit_bytes_[side], stripe.side_offset + (offset - stripe.offset)};
}

std::vector<Piece> StripedPool::locate(size_t offset, size_t bytes) const {
  std::vector<Piece> pieces;
  for (const size_t end = offset + bytes; offset < end; offset += pieces.back().bytes) {
    const size_t within = offset % unit_bytes_;
    const Stripe& stripe = stripe_at(within);
    const Place place = place_of(within);
    pieces.push_back({place.side, place.pool, offset / unit_bytes_ * place.unit_bytes + place.offset,
                      std::min(end - offset, stripe.offset + stripe.bytes - within)});
  }
  return pieces;
}

// A side's stripes of one unit are neighbours in its pool, which gives memory back only for a whole unit.
std::vector<Piece> StripedPool::footprint(size_t offset, size_t bytes) const {
  std::vector<Piece> joined;
  for (const Piece& piece : locate(offset, bytes)) {
    const auto same_side = std::ranges::find(joined, piece.side, &Piece::side);
    if (same_side == joined.end()) {
      joined.push_back(piece);
    } else {
      same_side->bytes += piece.bytes;
    }
  }
  return joined;
}

}  // namespace benthic::split
