#pragma once

// Sixteen lanes of floats or of 32-bit words, on every instruction set: one native vector, several, or sixteen scalars.
// Only the files in kernels/ include this. They call no inline function from outside the table's namespace, because the
// linker could hand a copy compiled for AVX-512 to every caller.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#define BENTHIC_INLINE inline __attribute__((always_inline))
#define BENTHIC_UNROLL _Pragma("GCC unroll 16")

#include BENTHIC_SIMD

#ifdef BENTHIC_SCALAR_TABLE
#define BENTHIC_EACH_PART for (int part = 0; part < kParts; ++part)
#else
#define BENTHIC_EACH_PART BENTHIC_UNROLL for (int part = 0; part < kParts; ++part)
#endif

namespace benthic::cpu::BENTHIC_TABLE {

constexpr int kLanes = 16;
constexpr int kPartLanes = sizeof(native::Float) / sizeof(float);
constexpr int kParts = kLanes / kPartLanes;

struct Floats {
  native::Float parts[kParts];
};

struct Words {
  native::Word parts[kParts];
};

// A function whose result, of the given type, has `expression` as each part.
#define BENTHIC_BY_PART(Result, signature, expression) \
  BENTHIC_INLINE Result signature {                    \
    Result result;                                     \
    BENTHIC_EACH_PART result.parts[part] = expression; \
    return result;                                     \
  }

constexpr int lesser(int left, int right) { return left < right ? left : right; }
constexpr int greater(int left, int right) { return left > right ? left : right; }

template <class Value>
BENTHIC_INLINE Value read(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Where a part starts, in memory that has `lane_bytes` for each lane.
BENTHIC_INLINE const std::byte* part_at(const void* lanes, int part, size_t lane_bytes) {
  return static_cast<const std::byte*>(lanes) + part * kPartLanes * lane_bytes;
}
BENTHIC_INLINE std::byte* part_at(void* lanes, int part, size_t lane_bytes) {
  return static_cast<std::byte*>(lanes) + part * kPartLanes * lane_bytes;
}

// Loads and stores need no alignment.
BENTHIC_BY_PART(Floats, splat(float value), native::splat(value))
BENTHIC_BY_PART(Words, splat_word(uint32_t value), native::splat(value))
BENTHIC_BY_PART(Floats, load(const float* from), read<native::Float>(part_at(from, part, 4)))
BENTHIC_BY_PART(Floats, repeat_four(const float* from), native::repeat_four(from, (part * kPartLanes)))
BENTHIC_BY_PART(Words, load_words(const void* from), read<native::Word>(part_at(from, part, 4)))
BENTHIC_BY_PART(Floats, load_halves(const void* from), native::load_halves(part_at(from, part, 2)))
BENTHIC_BY_PART(Words, load_shorts(const void* from), native::load_shorts(part_at(from, part, 2)))
BENTHIC_BY_PART(Words, load_signed_bytes(const void* from), native::load_signed_bytes(part_at(from, part, 1)))

BENTHIC_INLINE void store(float* to, Floats values) {
  BENTHIC_EACH_PART {
    const native::Float value = values.parts[part];
    std::memcpy(part_at(to, part, 4), &value, sizeof value);
  }
}
BENTHIC_INLINE void store_words(void* to, Words words) {
  BENTHIC_EACH_PART {
    const native::Word word = words.parts[part];
    std::memcpy(part_at(to, part, 4), &word, sizeof word);
  }
}
BENTHIC_INLINE void store_halves(void* to, Floats values) {
  BENTHIC_EACH_PART native::store_halves(part_at(to, part, 2), values.parts[part]);
}
BENTHIC_INLINE void store_shorts(void* to, Words words) {
  BENTHIC_EACH_PART native::store_shorts(part_at(to, part, 2), words.parts[part]);
}
BENTHIC_INLINE void store_signed_bytes(void* to, Words words) {
  BENTHIC_EACH_PART native::store_signed_bytes(part_at(to, part, 1), words.parts[part]);
}

// These touch only the first `count` values, if that is below sixteen. The other lanes load as zero.
BENTHIC_INLINE Floats load_some(const float* from, int count) {
  if (count >= kLanes) [[likely]] {
    return load(from);
  }
  float padded[kLanes] = {};
  std::memcpy(padded, from, static_cast<unsigned>(count) % kLanes * sizeof(float));
  return load(padded);
}
BENTHIC_INLINE void store_some(float* to, Floats values, int count) {
  if (count >= kLanes) [[likely]] {
    return store(to, values);
  }
  float padded[kLanes];
  store(padded, values);
  std::memcpy(to, padded, static_cast<unsigned>(count) % kLanes * sizeof(float));
}

BENTHIC_BY_PART(Floats, operator+(Floats left, Floats right), left.parts[part] + right.parts[part])
BENTHIC_BY_PART(Floats, operator-(Floats left, Floats right), left.parts[part] - right.parts[part])
BENTHIC_BY_PART(Floats, operator*(Floats left, Floats right), left.parts[part] * right.parts[part])
BENTHIC_BY_PART(Floats, operator/(Floats left, Floats right), left.parts[part] / right.parts[part])
BENTHIC_BY_PART(Floats, larger(Floats left, Floats right), native::larger(left.parts[part], right.parts[part]))
BENTHIC_BY_PART(Floats, smaller(Floats left, Floats right), native::smaller(left.parts[part], right.parts[part]))
BENTHIC_BY_PART(Floats, fused(Floats left, Floats right, Floats addend),
                native::fused(left.parts[part], right.parts[part], addend.parts[part]))
// In each lane, left < right ? yes : no.
BENTHIC_BY_PART(Floats, if_less(Floats left, Floats right, Floats yes, Floats no),
                left.parts[part] < right.parts[part] ? yes.parts[part] : no.parts[part])

// Word arithmetic wraps around, and >> shifts zeros in.
BENTHIC_BY_PART(Words, operator+(Words left, Words right), left.parts[part] + right.parts[part])
BENTHIC_BY_PART(Words, operator-(Words left, Words right), left.parts[part] - right.parts[part])
BENTHIC_BY_PART(Words, operator*(Words left, Words right), left.parts[part] * right.parts[part])
BENTHIC_BY_PART(Words, operator|(Words left, Words right), left.parts[part] | right.parts[part])
BENTHIC_BY_PART(Words, operator^(Words left, Words right), left.parts[part] ^ right.parts[part])
BENTHIC_BY_PART(Words, operator&(Words words, uint32_t mask), words.parts[part] & mask)
BENTHIC_BY_PART(Words, operator<<(Words words, int bits), words.parts[part] << bits)
BENTHIC_BY_PART(Words, operator>>(Words words, int bits), words.parts[part] >> bits)
BENTHIC_BY_PART(Words, operator>>(Words words, Words bits), words.parts[part] >> bits.parts[part])
BENTHIC_BY_PART(Words, shift_signed(Words words, int bits), native::shift_signed(words.parts[part], bits))

BENTHIC_BY_PART(Words, bits_of(Floats values), __builtin_bit_cast(native::Word, values.parts[part]))
BENTHIC_BY_PART(Floats, from_bits(Words words), __builtin_bit_cast(native::Float, words.parts[part]))
BENTHIC_BY_PART(Floats, to_float(Words words), native::to_float(words.parts[part]))
BENTHIC_BY_PART(Floats, low_half_to_float(Words words), native::low_half_to_float(words.parts[part]))

template <int kEntries>
BENTHIC_BY_PART(Words, look_up_words(const uint32_t* table, Words indices),
                native::look_up_words<kEntries>(table, indices.parts[part]))
BENTHIC_BY_PART(Words, look_up_bytes(const uint8_t* table, Words indices),
                native::look_up_bytes(table, indices.parts[part]))
BENTHIC_BY_PART(Words, add_pair_products(Words sum, Words left, Words right),
                native::add_pair_products(sum.parts[part], left.parts[part], right.parts[part]))
template <uint8_t kValue>
BENTHIC_BY_PART(Words, bits_to_bytes(Words words, int first), native::bits_to_bytes<kValue>(words.parts[part], first))

// Lane i of out[j] is word j at rows + i * stride.
BENTHIC_INLINE void transpose_words(const std::byte* rows, size_t stride, Words (&out)[4]) {
  BENTHIC_EACH_PART {
    native::Word words[4];
    native::transpose_words(part_at(rows, part, stride), stride, words);
    BENTHIC_UNROLL for (int word = 0; word < 4; ++word) out[word].parts[part] = words[word];
  }
}

// Lane i of the result is lane (kFirst + i / kRun * kStep + i % kRun * kJump) of the two vectors side by side.
template <int kFirst, int kStep, int kRun, int kJump, class Vector, int... kLane>
BENTHIC_INLINE Vector pick_lanes(Vector left, Vector right, std::integer_sequence<int, kLane...> /*lanes*/) {
  if constexpr (sizeof...(kLane) == 1) {
    return kFirst == 0 ? left : right;
  } else {
    return __builtin_shufflevector(left, right, (kFirst + kLane / kRun * kStep + kLane % kRun * kJump)...);
  }
}

// Turns 32 consecutive values into the even ones and the odd ones.
BENTHIC_INLINE void unzip(Floats& first, Floats& second) {
  constexpr auto kEach = std::make_integer_sequence<int, kPartLanes>();
  const Floats in[] = {first, second};
  BENTHIC_EACH_PART {
    const native::Float left = in[2 * part / kParts].parts[2 * part % kParts];
    const native::Float right = in[(2 * part + 1) / kParts].parts[(2 * part + 1) % kParts];
    first.parts[part] = pick_lanes<0, 2, 1, 0>(left, right, kEach);
    second.parts[part] = pick_lanes<1, 2, 1, 0>(left, right, kEach);
  }
}

// The inverse of unzip.
BENTHIC_INLINE void zip(Floats& first, Floats& second) {
  constexpr auto kEach = std::make_integer_sequence<int, kPartLanes>();
  Floats out[2];
  BENTHIC_EACH_PART {
    out[2 * part / kParts].parts[2 * part % kParts] =
        pick_lanes<0, 1, 2, kPartLanes>(first.parts[part], second.parts[part], kEach);
    out[(2 * part + 1) / kParts].parts[(2 * part + 1) % kParts] =
        pick_lanes<(kPartLanes + 1) / 2, 1, 2, kPartLanes>(first.parts[part], second.parts[part], kEach);
  }
  first = out[0];
  second = out[1];
}

template <int kMaxCode>
struct Codes {
  using Part = native::Codes<kMaxCode>;
  static BENTHIC_BY_PART(Codes, prepare(Words words), Part::prepare(words.parts[part]))

  Part parts[kParts];
};

template <int kMaxCode>
struct DotSum {
  BENTHIC_INLINE void begin(Words start) { BENTHIC_EACH_PART parts[part].begin(start.parts[part]); }
  BENTHIC_INLINE void add(const Codes<kMaxCode>& codes, Words inputs, int step) {
    BENTHIC_EACH_PART parts[part].add(codes.parts[part], inputs.parts[part], step);
  }
  BENTHIC_INLINE Words total() const {
    Words result;
    BENTHIC_EACH_PART result.parts[part] = parts[part].total();
    return result;
  }
  BENTHIC_INLINE Words add_scaled_to(Words sum, Words scale) const {
    BENTHIC_EACH_PART sum.parts[part] = parts[part].add_scaled_to(sum.parts[part], scale.parts[part]);
    return sum;
  }

  native::DotSum<kMaxCode> parts[kParts];
};

// Combines lane i with lane i + 8, then with i + 4, i + 2 and i + 1.
template <class Vector, class Combine>
BENTHIC_INLINE auto reduce_native(Vector lanes, Combine combine) {
  if constexpr (sizeof lanes == 64) {
    return reduce_native(combine(__builtin_shufflevector(lanes, lanes, 0, 1, 2, 3, 4, 5, 6, 7),
                                 __builtin_shufflevector(lanes, lanes, 8, 9, 10, 11, 12, 13, 14, 15)),
                         combine);
  } else if constexpr (sizeof lanes == 32) {
    return reduce_native(
        combine(__builtin_shufflevector(lanes, lanes, 0, 1, 2, 3), __builtin_shufflevector(lanes, lanes, 4, 5, 6, 7)),
        combine);
  } else if constexpr (sizeof lanes == 16) {
    const Vector pairs = combine(lanes, __builtin_shufflevector(lanes, lanes, 2, 3, 2, 3));
    return combine(pairs[0], pairs[1]);
  } else {
    return lanes;
  }
}

template <class Lanes, class Combine>
BENTHIC_INLINE auto reduce(Lanes lanes, Combine combine) {
  BENTHIC_UNROLL for (int half = kParts / 2; half > 0; half /= 2) {
    BENTHIC_UNROLL for (int part = 0; part < half; ++part) {
      lanes.parts[part] = combine(lanes.parts[part], lanes.parts[part + half]);
    }
  }
  return reduce_native(lanes.parts[0], combine);
}

BENTHIC_INLINE float sum_of(Floats values) {
  return reduce(values, [](auto left, auto right) { return left + right; });
}
BENTHIC_INLINE int32_t sum_of(Words words) {
  return static_cast<int32_t>(reduce(words, [](auto left, auto right) { return left + right; }));
}
BENTHIC_INLINE float largest_of(Floats values) {
  return reduce(values, [](auto left, auto right) { return left > right ? left : right; });
}

}  // namespace benthic::cpu::BENTHIC_TABLE
