#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace benthic::grammar {

// Numbers lists of values from 0 on, so that equal lists have equal numbers. A value has a hash().
template <class Value>
class Interner {
 public:
  // The list must not be one of this interner's own.
  uint32_t intern(std::span<const Value> list) {
    if (2 * size() >= slots_.size()) grow();
    uint64_t hash = list.size();
    for (const Value& value : list) hash = hash * 31 + value.hash();
    size_t slot = hash & (slots_.size() - 1);
    for (; slots_[slot] != vacant; slot = (slot + 1) & (slots_.size() - 1)) {
      if (hashes_[slots_[slot]] == hash && std::ranges::equal((*this)[slots_[slot]], list)) return slots_[slot];
    }
    slots_[slot] = size();
    hashes_.push_back(hash);
    values_.insert(values_.end(), list.begin(), list.end());
    starts_.push_back(values_.size());
    return slots_[slot];
  }

  // Valid until the next intern().
  std::span<const Value> operator[](uint32_t number) const {
    return {values_.data() + starts_[number], values_.data() + starts_[number + 1]};
  }

  uint32_t size() const { return static_cast<uint32_t>(hashes_.size()); }
  size_t value_count() const { return values_.size(); }

 private:
  static constexpr uint32_t vacant = UINT32_MAX;

  void grow() {
    slots_.assign(std::max<size_t>(256, 2 * slots_.size()), vacant);
    for (uint32_t number = 0; number < size(); ++number) {
      size_t slot = hashes_[number] & (slots_.size() - 1);
      while (slots_[slot] != vacant) slot = (slot + 1) & (slots_.size() - 1);
      slots_[slot] = number;
    }
  }

  std::vector<Value> values_;
  std::vector<size_t> starts_{0};
  std::vector<uint64_t> hashes_;
  std::vector<uint32_t> slots_;
};

}  // namespace benthic::grammar
