#pragma once

#include <cstdint>

namespace benthic {

using Token = int32_t;

template <class Integer>
constexpr Integer divide_up(Integer value, Integer unit) {
  return (value + unit - 1) / unit;
}

template <class Integer>
constexpr Integer round_up(Integer value, Integer unit) {
  return divide_up(value, unit) * unit;
}

// The output function of splitmix64. Applied to a counter, it is a random generator with no state.
constexpr uint64_t mix_bits(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31);
}

}  // namespace benthic
