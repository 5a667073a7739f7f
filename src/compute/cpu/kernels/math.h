#pragma once

// Functions that give the same bits on every processor, which the C library's do not promise.

#include "compute/cpu/simd/lanes.h"

namespace benthic::cpu::BENTHIC_TABLE {

constexpr float kInfinity = __builtin_inff();
constexpr float kLog2E = 1.44269504088896341F;
// Adding this to a float below 2^22 leaves the nearest integer, ties to even, in the low bits.
constexpr float kRounder = 0x1.8p23F;

BENTHIC_INLINE Floats absolute(Floats values) { return from_bits(bits_of(values) & 0x7fffffff); }

BENTHIC_INLINE Floats lane_numbers() {
  static constexpr float kNumbers[kLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(kNumbers);
}

// 2^x within 3e-7 of its size, for x up to 126, and exactly 1 at zero. Below -87 it is zero, so that no product of it
// with a 16-bit float is subnormal. Several go step by step together, since each step waits for the one before.
template <int kCount>
BENTHIC_INLINE void powers_of_two(Floats (&values)[kCount]) {
  constexpr float kTerms[] = {0.00967151765F, 0.0555073395F, 0.240222424F, 0.693147004F, 1};
  Floats fractions[kCount];
  Floats powers[kCount];
  BENTHIC_UNROLL for (int at = 0; at < kCount; ++at) {
    fractions[at] = values[at] - (values[at] + splat(kRounder) - splat(kRounder));
    powers[at] = splat(0.00132647355F);
  }
  BENTHIC_UNROLL for (const float term : kTerms) {
    BENTHIC_UNROLL for (int at = 0; at < kCount; ++at) powers[at] = fused(powers[at], fractions[at], splat(term));
  }
  BENTHIC_UNROLL for (int at = 0; at < kCount; ++at) {
    const Words whole = bits_of(values[at] + splat(kRounder)) << 23;
    values[at] = if_less(values[at], splat(-87), splat(0), from_bits(bits_of(powers[at]) + whole));
  }
}

BENTHIC_INLINE Floats power_of_two(Floats exponent) {
  Floats values[] = {exponent};
  powers_of_two(values);
  return values[0];
}

BENTHIC_INLINE Floats exponential(Floats values) { return power_of_two(smaller(values * splat(kLog2E), splat(87))); }

// numerator * sigmoid(x)
BENTHIC_INLINE Floats times_sigmoid(Floats numerator, Floats values) {
  return numerator / (splat(1) + exponential(splat(0) - values));
}
BENTHIC_INLINE Floats sigmoid(Floats values) { return times_sigmoid(splat(1), values); }
BENTHIC_INLINE Floats silu(Floats values) { return times_sigmoid(values, values); }

// x P(X < x) for a standard normal X. The tail is within 1e-7, by formula 26.2.17 of Abramowitz and Stegun.
BENTHIC_INLINE Floats gelu(Floats values) {
  const Floats inverse = splat(1) / fused(absolute(values), splat(0.2316419F), splat(1));
  Floats series = fused(splat(1.330274429F), inverse, splat(-1.821255978F));
  series = fused(series, inverse, splat(1.781477937F));
  series = fused(series, inverse, splat(-0.356563782F));
  series = fused(series, inverse, splat(0.319381530F));
  const Floats tail = splat(0.398942280F) * exponential(values * values * splat(-0.5F)) * (series * inverse);
  return values * if_less(values, splat(0), tail, splat(1) - tail);
}

// x (1 + tanh(u)) / 2 is x sigmoid(2u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
BENTHIC_INLINE Floats gelu_tanh(Floats values) {
  return times_sigmoid(values, values * fused(values * values, splat(0.0713548163F), splat(1.59576912F)));
}

// Keeps a value finite as a 16-bit float, so that a weight of zero always removes it.
BENTHIC_INLINE Floats within_half_range(Floats values) { return smaller(larger(values, splat(-65504)), splat(65504)); }

// The largest magnitude among `count` values, a multiple of sixteen.
BENTHIC_INLINE float largest_magnitude(const float* values, int count) {
  Floats largest = splat(0);
  for (int at = 0; at < count; at += kLanes) largest = larger(absolute(load(values + at)), largest);
  return largest_of(largest);
}

// The integers nearest to values / scale, held within -127 and 127.
BENTHIC_INLINE Words to_byte_codes(Floats values, float scale) {
  const Floats scaled = values * splat(scale > 1e-30F ? 1 / scale : 0);
  return bits_of(smaller(larger(scaled, splat(-127)), splat(127)) + splat(kRounder)) - bits_of(splat(kRounder));
}

}  // namespace benthic::cpu::BENTHIC_TABLE
