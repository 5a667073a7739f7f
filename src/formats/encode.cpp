#include "formats/encode.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/half.h"
#include "formats/grid_search.h"
#include "formats/pack.h"

namespace benthic {
namespace {

using namespace grid_search;

using Encoder = void (*)(TensorType type, std::span<const float> values, std::byte* out);

// The slacks that a search tries, in codes.
struct Slacks {
  int count;
  float first;
  float spacing;

  float operator[](int trial) const { return first + spacing * static_cast<float>(trial); }
};

// With more bits, clipping costs more, and unused codes cost less.
constexpr Slacks slacks_for(int bits, Base base) {
  if (bits == 8) return {4, 0, 0.8F};
  if (bits == 6) return {14, -0.4F, 0.4F};
  if (base == Base::zero) return bits == 5 ? Slacks{10, -0.6F, 0.35F} : Slacks{9, -1, 0.25F};
  return bits == 5 ? Slacks{20, -1, 0.18F} : Slacks{24, -1.3F, 0.11F};
}

template <class AnySearch>
void find_free_grid(AnySearch& search, Slacks slacks, int refinements) {
  // Giving neighbouring slacks distant shifts covers both choices in few trials.
  constexpr std::array kShifts{0.0F, 0.3F, -0.15F, 0.15F, -0.3F};
  for (int trial = 0; trial < slacks.count; ++trial) {
    search.consider_refitted(search.grid_with_slack(slacks[trial], kShifts[trial % kShifts.size()]));
  }
  for (int round = 0; round < refinements; ++round) search.consider_refitted(search.best());
}

Floats nearest_half(Floats values) {
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = half_to_float(float_to_half(values[lane]));
  return values;
}

// A block's scale is rounded away from zero, so that its largest group's multiple stays in range.
float half_beyond(float value) {
  const uint16_t nearest = float_to_half(value);
  return half_to_float(std::abs(half_to_float(nearest)) < std::abs(value) ? nearest + 1 : nearest);
}

// Blocks of 32, four at a time.
template <int kBits, Base kBase>
void encode_small(TensorType type, std::span<const float> values, std::byte* out) {
  constexpr int kHalf = 1 << (kBits - 1);
  // Q8_0 leaves out -128, which other engines' kernels cannot negate.
  constexpr int kLowest = kBase == Base::zero ? std::max(-kHalf, -127) : 0;
  constexpr int kHighest = kBase == Base::zero ? kHalf - 1 : 2 * kHalf - 1;
  const int block_bytes = type_info(type).block_bytes;

  std::array<float, kLanes * 32> padded{};
  std::array<int8_t, kLanes * 32> codes;
  IntegerBlock block;
  for (size_t start = 0; start < values.size(); start += padded.size()) {
    const size_t count = std::min(padded.size(), values.size() - start);
    if (count < padded.size()) std::copy_n(&values[start], count, padded.begin());
    Search<32, kLowest, kHighest, kBase> search(count < padded.size() ? padded.data() : &values[start]);
    find_free_grid(search, slacks_for(kBits, kBase), kBase == Base::zero ? 0 : 2);
    const Grid grid{nearest_half(search.best().step), nearest_half(search.best().base)};
    search.forget_best();
    search.consider(grid);
    search.write_codes(codes.data());

    for (size_t lane = 0; lane < count / 32; ++lane, out += block_bytes) {
      std::copy_n(&codes[32 * lane], 32, block.codes.begin());
      block.scale = grid.step[lane];
      block.offset = grid.base[lane];
      pack_block(type, block, out);
    }
  }
}

// Tries the whole multiples of the block's scale and offset that lie around the best free grid.
template <class AnySearch>
void snap_to_multiples(AnySearch& search, const IntegerBlock& block, float middle_code) {
  const Grid free = search.best();
  search.forget_best();
  for (const float step_move : {-1.5F, -0.5F, 0.5F, 1.5F}) {
    const Floats step = block.scale * nearest_between(free.step * inverse(all(block.scale)) + step_move, 0, 63);
    // Another step turns the grid about its middle, where most values are.
    const Floats base = free.base + (free.step - step) * middle_code;
    for (const float base_move : {-0.5F, 0.5F}) {
      search.consider({step, block.offset * nearest_between(base * inverse(all(block.offset)) + base_move, 0, 63)});
    }
  }
}

// Sets the multiples of `unit` that four groups of `kValues` have, from group `first` on.
template <int kValues>
void set_multiples(Floats amounts, float unit, int first, std::array<int8_t, 16>& out) {
  const Floats multiples = nearest_between(amounts * inverse(all(unit)), -128, 127);
  for (int lane = 0; lane < kLanes; ++lane) {
    std::fill_n(&out[(first + lane) * kValues / 16], kValues / 16, static_cast<int8_t>(multiples[lane]));
  }
}

template <int kBits>
void fit_q4_or_q5_k(const float* values, IntegerBlock& block) {
  constexpr int kHighest = (1 << kBits) - 1;
  using GroupSearch = Search<32, 0, kHighest, Base::negative>;
  std::array searches{GroupSearch(values), GroupSearch(values + 128)};
  float widest_step = 0;
  float lowest_base = 0;
  for (GroupSearch& search : searches) {
    find_free_grid(search, slacks_for(kBits, Base::negative), 2);
    for (int lane = 0; lane < kLanes; ++lane) {
      widest_step = std::max(widest_step, search.best().step[lane]);
      lowest_base = std::min(lowest_base, search.best().base[lane]);
    }
  }
  block.scale = half_beyond(widest_step / 63);
  block.offset = half_beyond(lowest_base / 63);
  for (int first = 0; first < 8; first += kLanes) {
    GroupSearch& search = searches[first / kLanes];
    snap_to_multiples(search, block, kHighest / 2.0F);
    search.write_codes(&block.codes[32 * first]);
    set_multiples<32>(search.best().step, block.scale, first, block.scales);
    set_multiples<32>(search.best().base, block.offset, first, block.offsets);
  }
}

// Rounding a group's scale moves its outer codes by much of a step, so only whole multiples are tried.
void fit_q6_k(const float* values, IntegerBlock& block) {
  using GroupSearch = Search<16, -32, 31, Base::zero>;
  constexpr Slacks kSlacks = slacks_for(6, Base::zero);
  std::array searches{GroupSearch(values), GroupSearch(values + 64), GroupSearch(values + 128),
                      GroupSearch(values + 192)};
  float widest_step = 0;
  for (const GroupSearch& search : searches) {
    const Floats steps = search.grid_with_slack(2).step;
    for (int lane = 0; lane < kLanes; ++lane) {
      if (std::abs(steps[lane]) > std::abs(widest_step)) widest_step = steps[lane];
    }
  }
  block.scale = half_beyond(widest_step / -128);
  const Floats multiples_per_unit = inverse(all(block.scale));
  for (int first = 0; first < 16; first += kLanes) {
    GroupSearch& search = searches[first / kLanes];
    for (int trial = 0; trial < kSlacks.count; ++trial) {
      const Floats multiples = search.grid_with_slack(kSlacks[trial]).step * multiples_per_unit;
      search.consider({block.scale * nearest_between(multiples, -128, 127)});
    }
    search.write_codes(&block.codes[16 * first]);
    set_multiples<16>(search.best().step, block.scale, first, block.scales);
  }
}

template <void (*kFit)(const float*, IntegerBlock&)>
void encode_large(TensorType type, std::span<const float> values, std::byte* out) {
  const int block_bytes = type_info(type).block_bytes;
  IntegerBlock block;
  for (size_t start = 0; start < values.size(); start += 256, out += block_bytes) {
    kFit(&values[start], block);
    pack_block(type, block, out);
  }
}

template <class Stored, Stored (*kConvert)(float)>
void encode_floats(TensorType /*type*/, std::span<const float> values, std::byte* __restrict out) {
  for (size_t index = 0; index < values.size(); ++index) {
    const Stored stored = kConvert(values[index]);
    std::memcpy(out + index * sizeof stored, &stored, sizeof stored);
  }
}

float unchanged(float value) { return value; }

Encoder encoder_of(TensorType type) {
  using enum TensorType;
  // clang-format off
  switch (type) {
    case f32: return encode_floats<float, unchanged>;
    case f16: return encode_floats<uint16_t, float_to_half>;
    case bf16: return encode_floats<uint16_t, float_to_bfloat>;
    case q4_0: return encode_small<4, Base::zero>;
    case q4_1: return encode_small<4, Base::free>;
    case q5_0: return encode_small<5, Base::zero>;
    case q5_1: return encode_small<5, Base::free>;
    case q8_0: return encode_small<8, Base::zero>;
    case q4_k: return encode_large<fit_q4_or_q5_k<4>>;
    case q5_k: return encode_large<fit_q4_or_q5_k<5>>;
    case q6_k: return encode_large<fit_q6_k>;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace

bool can_encode(TensorType type) { return encoder_of(type) != nullptr; }

void encode(TensorType type, std::span<const float> values, std::span<std::byte> out) {
  BENTHIC_CHECK(can_encode(type) && values.size() % type_info(type).block_values == 0);
  BENTHIC_CHECK(out.size() >= bytes_for(type, values.size()));
  encoder_of(type)(type, values, out.data());
}

}  // namespace benthic
