#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "compute/backend.h"
#include "memory/layout.h"

namespace benthic {

// A page of one group, or a slot of recurrent state.
using Unit = int32_t;
inline constexpr Unit kNoUnit = -1;

enum class Holder { sequence, cache };

// Reference-counted units under one byte budget. Pool g holds the pages of group g, and the last pool the slots.
// Each pool is reserved as if it had the whole budget; memory is committed as units are taken.
class Pools {
 public:
  Pools(Backend& backend, const StateLayout& layout, uint64_t budget);
  // Waits for ops that still refer to the buffers.
  ~Pools();

  int slot_pool() const { return static_cast<int>(pools_.size()) - 1; }
  size_t unit_bytes(int pool) const { return pools_[pool].unit_bytes; }
  const StatePools& buffers() const { return buffers_; }

  uint64_t budget() const { return budget_; }
  uint64_t used_bytes() const { return used_; }
  uint64_t cached_bytes() const { return used_ - active_; }  // held by no sequence
  uint64_t active_bytes() const { return active_; }
  uint64_t peak_bytes() const { return peak_; }
  bool fits(uint64_t bytes) const { return used_ + bytes <= budget_; }
  // At least used_bytes(), and at most the first budget.
  void set_budget(uint64_t budget);
  // Frees every unit, whoever holds it, and gives back what memory the back end will take. It does not throw.
  void reset();

  // The unit must fit. Its contents are unspecified.
  Unit take(int pool, Holder holder);
  // These two ignore kNoUnit.
  void retain(int pool, Unit unit, Holder holder);
  void release(int pool, Unit unit, Holder holder);
  int holders(int pool, Unit unit) const;

  // A new unit with the same bytes. It must fit.
  Unit copy(int pool, Unit from, Holder holder);
  void zero(int pool, Unit unit);
  void upload(int pool, Unit unit, std::span<const std::byte> bytes);
  // Waits for the back end.
  void download(int pool, Unit unit, std::span<std::byte> out);

 private:
  struct References {
    int all = 0;
    int sequences = 0;
  };
  struct Pool {
    size_t unit_bytes = 0;
    std::unique_ptr<Buffer> buffer;
    std::vector<References> references;  // for each unit ever taken
    std::vector<Unit> spare;             // free, and still committed
    std::vector<Unit> discarded;         // free, and given back
  };

  void discard_spares(uint64_t most_committed);

  Backend& backend_;
  std::vector<Pool> pools_;
  StatePools buffers_;
  uint64_t reserved_;
  uint64_t budget_;
  uint64_t committed_ = 0;
  uint64_t used_ = 0;
  uint64_t active_ = 0;
  uint64_t peak_ = 0;
};

}  // namespace benthic
