#include "memory/pools.h"

#include <algorithm>

#include "base/error.h"
#include "compute/failure.h"

namespace benthic {
namespace {

Unit pop(std::vector<Unit>& units) {
  const Unit unit = units.back();
  units.pop_back();
  return unit;
}

}  // namespace

Pools::Pools(Backend& backend, const StateLayout& layout, uint64_t budget)
    : backend_(backend), reserved_(budget), budget_(budget) {
  const auto add_pool = [&](size_t bytes, std::span<const LayerPart> parts) {
    Pool& pool = pools_.emplace_back();
    pool.unit_bytes = bytes;
    if (bytes > 0) pool.buffer = backend.allocate_pool(bytes, std::max<uint64_t>(budget / bytes, 1), parts);
    return pool.buffer.get();
  };
  for (const PageGroup& group : layout.groups) buffers_.pages.push_back(add_pool(group.page_bytes, group.parts));
  buffers_.slots = add_pool(layout.slot_bytes, layout.slot_parts);
}

Pools::~Pools() { finish_quietly(backend_); }

void Pools::reset() {
  for (Pool& pool : pools_) {
    const size_t units = pool.references.size();
    pool.references.clear();
    pool.spare.clear();
    pool.discarded.clear();
    try {
      for (size_t unit = 0; unit < units; ++unit)
        backend_.discard(*pool.buffer, unit * pool.unit_bytes, pool.unit_bytes);
    } catch (const Error&) {
      // The units that it has kept are the first to be taken again.
    }
  }
  committed_ = used_ = active_ = 0;
}

void Pools::set_budget(uint64_t budget) {
  BENTHIC_CHECK(used_ <= budget && budget <= reserved_);
  budget_ = budget;
  discard_spares(budget);
  peak_ = committed_;
}

void Pools::discard_spares(uint64_t most_committed) {
  for (Pool& pool : pools_) {
    while (committed_ > most_committed && !pool.spare.empty()) {
      pool.discarded.push_back(pop(pool.spare));
      backend_.discard(*pool.buffer, pool.discarded.back() * pool.unit_bytes, pool.unit_bytes);
      committed_ -= pool.unit_bytes;
    }
  }
}

Unit Pools::take(int pool_index, Holder holder) {
  Pool& pool = pools_[pool_index];
  BENTHIC_CHECK(fits(pool.unit_bytes));
  if (pool.spare.empty()) {
    discard_spares(budget_ - pool.unit_bytes);
    committed_ += pool.unit_bytes;
    peak_ = std::max(peak_, committed_);
    if (pool.discarded.empty()) {
      pool.discarded.push_back(static_cast<Unit>(pool.references.size()));
      pool.references.emplace_back();
    }
    pool.spare.push_back(pop(pool.discarded));
  }
  const Unit unit = pop(pool.spare);
  used_ += pool.unit_bytes;
  retain(pool_index, unit, holder);
  return unit;
}

void Pools::retain(int pool, Unit unit, Holder holder) {
  if (unit == kNoUnit) return;
  References& references = pools_[pool].references[unit];
  ++references.all;
  if (holder == Holder::sequence && references.sequences++ == 0) active_ += unit_bytes(pool);
}

void Pools::release(int pool, Unit unit, Holder holder) {
  if (unit == kNoUnit) return;
  References& references = pools_[pool].references[unit];
  if (holder == Holder::sequence && --references.sequences == 0) active_ -= unit_bytes(pool);
  --references.all;
  BENTHIC_CHECK(0 <= references.sequences && references.sequences <= references.all);
  if (references.all > 0) return;
  used_ -= unit_bytes(pool);
  pools_[pool].spare.push_back(unit);
}

int Pools::holders(int pool, Unit unit) const { return pools_[pool].references[unit].all; }

Unit Pools::copy(int pool, Unit from, Holder holder) {
  const Unit to = take(pool, holder);
  Buffer& buffer = *pools_[pool].buffer;
  const size_t bytes = unit_bytes(pool);
  backend_.copy_bytes(buffer, from * bytes, buffer, to * bytes, bytes);
  return to;
}

void Pools::zero(int pool, Unit unit) {
  backend_.zero_bytes(*pools_[pool].buffer, unit * unit_bytes(pool), unit_bytes(pool));
}

void Pools::upload(int pool, Unit unit, std::span<const std::byte> bytes) {
  backend_.upload(*pools_[pool].buffer, unit * unit_bytes(pool), bytes.first(unit_bytes(pool)));
}

void Pools::download(int pool, Unit unit, std::span<std::byte> out) {
  backend_.download(*pools_[pool].buffer, unit * unit_bytes(pool), out.first(unit_bytes(pool)));
  backend_.finish();
}

}  // namespace benthic
