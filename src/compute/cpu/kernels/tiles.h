#pragma once

// The two inner loops, shared by matrix products and attention. Each multiplies a few panels of sixteen outputs by a
// few rows of inputs, in registers. A lane is one output and sums in index order, so a tile's size changes no bit.

#include "compute/cpu/kernels.h"
#include "compute/cpu/simd/lanes.h"

namespace benthic::cpu::BENTHIC_TABLE {

constexpr int kCacheLine = 64;

// Memory that will be needed next, requested a little at a time so that it arrives during the arithmetic. It may be
// cut into several runs that take turns line by line, since the processor reads ahead in each.
template <int kRuns>
struct LookaheadOf {
  static BENTHIC_INLINE LookaheadOf over(const std::byte* first, size_t bytes) {
    return {.next = first, .end = first + bytes / kRuns, .run_bytes = bytes / kRuns};
  }

  // `bytes` in all.
  BENTHIC_INLINE void fetch(int bytes) {
    if (next >= end) return;
    BENTHIC_UNROLL for (int line = 0; line < bytes / kRuns; line += kCacheLine) fetch_lines(next + line);
    next += bytes / kRuns;
  }

  BENTHIC_INLINE void fetch_for_group() {
    if (next >= end) [[likely]] {
      return;
    }
    for (int line = 0; line < group_lines; line += kRuns, next += kCacheLine) fetch_lines(next);
  }

  BENTHIC_INLINE void fetch_lines(const std::byte* first) const {
    BENTHIC_UNROLL for (int run = 0; run < kRuns; ++run) __builtin_prefetch(first + run * run_bytes, 0, 2);
  }

  const std::byte* next = nullptr;
  const std::byte* end = nullptr;  // of the first run
  int group_lines = 4;             // requested by a byte tile with each group
  size_t run_bytes = 0;
};

using Lookahead = LookaheadOf<1>;

template <int kValue>
struct Constant {
  static constexpr int value = kValue;
};

// Calls body(Constant<count>) for a count from 1 to kMost.
template <int kMost, class Body>
BENTHIC_INLINE void with_constant(int count, const Body& body) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_constant<kMost - 1>(count, body);
  }
  body(Constant<kMost>{});
}

// Rows for the next tile: the fewest tiles, of even sizes, since a small tile is a slow one.
constexpr int next_tile_rows(int left, int most) {
  const int tiles = (left + most - 1) / most;
  return (left + tiles - 1) / tiles;
}

// How a float panel stores sixteen values, and how one part of them is loaded.
struct F32Lanes {
  static constexpr int kBytes = 64;
  static BENTHIC_INLINE native::Float load(const std::byte* from) { return read<native::Float>(from); }
};
struct F16Lanes {
  static constexpr int kBytes = 32;
  static BENTHIC_INLINE native::Float load(const std::byte* from) { return native::load_halves(from); }
};
struct Bf16Lanes {
  static constexpr int kBytes = 32;
  static BENTHIC_INLINE native::Float load(const std::byte* from) {
    return __builtin_bit_cast(native::Float, native::load_shorts(from) << 16);
  }
};
struct ByteLanes {
  static constexpr int kBytes = 16;
  static BENTHIC_INLINE native::Float load(const std::byte* from) {
    return native::to_float(native::load_signed_bytes(from));
  }
};

// sums[r][p] = the sum over k in [first, end) of inputs[r][k] * panel p at k. A panel is [k][16].
template <class Lanes, int kRows, int kPanels, int kRuns>
BENTHIC_INLINE void float_tile(const std::byte* panels, size_t panel_bytes, const void* const* inputs, int first,
                               int end, LookaheadOf<kRuns>& lookahead, Floats (&sums)[kRows][kPanels]) {
  BENTHIC_UNROLL for (auto& row : sums) { BENTHIC_UNROLL for (Floats& sum : row) sum = splat(0); }
  const auto step = [&](ptrdiff_t at) __attribute__((always_inline)) {
    // The shorter side stays in registers while the other passes by, or there would be too few for the sums.
    constexpr int kVectors = kPanels * kParts;
    constexpr int kLonger = greater(kRows, kVectors);
    constexpr int kShorter = lesser(kRows, kVectors);
    BENTHIC_UNROLL for (int outer = 0; outer < kLonger; ++outer) {
      BENTHIC_UNROLL for (int inner = 0; inner < kShorter; ++inner) {
        const int row = kRows < kVectors ? inner : outer;
        const int panel = (kRows < kVectors ? outer : inner) / kParts;
        const int part = (kRows < kVectors ? outer : inner) % kParts;
        const std::byte* weights = panels + panel * panel_bytes + at * Lanes::kBytes + part * Lanes::kBytes / kParts;
        native::Float& sum = sums[row][panel].parts[part];
        sum = native::fused(Lanes::load(weights), native::splat(static_cast<const float*>(inputs[row])[at]), sum);
      }
    }
  };
  auto ahead = lookahead;
  ptrdiff_t at = first;
  while (at + kRuns <= end && ahead.next < ahead.end) {
    ahead.fetch(kRuns * greater(kPanels * Lanes::kBytes, kCacheLine));
    // Unrolled, this would spill a sum.
    _Pragma("GCC unroll 1") for (const ptrdiff_t stop = at + kRuns; at < stop; ++at) step(at);
  }
  lookahead.next = ahead.next;
  for (; at < end; ++at) step(at);
}

// What the blocks of a quantised type have in common. Weight i of a block is
//     scale * group_scale[i / group] * (code[i] - zero) + offset * group_offset[i / group]
// and a block of one group has no group scale or group offset.
struct BlockShape {
  int values;
  int group;
  int max_code;
  int zero;  // none, or a power of two
  bool offsets = false;
};

// What a group's DotSum starts from: minus the zero point times the inputs.
template <BlockShape kShape>
BENTHIC_INLINE Words zero_correction(const InputBlock<kShape.values>& input, ptrdiff_t group) {
  if constexpr (kShape.group == 32) {
    return splat_word(input.minus_sums_32[group]) << __builtin_ctz(kShape.zero);
  } else {
    return splat_word(input.minus_sums_16[group]) << __builtin_ctz(kShape.zero);
  }
}

// A block's float steps, given the sum of its groups' scaled products.
template <class Block, class Input>
BENTHIC_INLINE Floats add_block(const Block& block, const Input& input, Words products, Floats sum) {
  constexpr BlockShape kShape = Block::kShape;
  sum = fused(to_float(products), block.scale() * splat(input.scale), sum);
  if constexpr (kShape.offsets) {
    Words offsets = splat_word(0);
    if constexpr (kShape.values == 32) {
      offsets = offsets - splat_word(input.minus_sums_32[0]);
    } else {
      const int16_t* sums = kShape.group == 32 ? input.sums_32 : input.sums_16;
      BENTHIC_UNROLL for (int pair = 0; pair < kShape.values / kShape.group / 2; ++pair) {
        offsets = add_pair_products(offsets, block.offset_pair(pair), splat_word(read<uint32_t>(sums + 2 * pair)));
      }
    }
    sum = fused(to_float(offsets), block.offset() * splat(input.scale), sum);
  }
  return sum;
}

// sums[r][p] += inputs[r] . panel p, where a panel is `count` Blocks and an input as many InputBlocks.
template <class Block, int kRows, int kPanels>
BENTHIC_INLINE void byte_tile(const Block* panels, int count, const void* const* inputs, auto& lookahead,
                              Floats (&sums)[kRows][kPanels]) {
  constexpr BlockShape kShape = Block::kShape;
  constexpr int kGroups = kShape.values / kShape.group;
  constexpr int kQuads = kShape.group / 4;
  using Input = InputBlock<kShape.values>;
  auto ahead = lookahead;
  for (ptrdiff_t index = 0; index < count; ++index) {
    const auto block = [&](int panel) -> const Block& { return panels[panel * count + index]; };
    const auto input = [&](int row) -> const Input& { return static_cast<const Input*>(inputs[row])[index]; };
    Words products[kRows][kPanels];
    BENTHIC_UNROLL for (auto& row : products) { BENTHIC_UNROLL for (Words& product : row) product = splat_word(0); }
    _Pragma("GCC unroll 1") for (ptrdiff_t group = 0; group < kGroups; ++group) {
      ahead.fetch_for_group();
      DotSum<kShape.max_code> dots[kRows][kPanels];
      if constexpr (kShape.zero != 0) {
        BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
          BENTHIC_UNROLL for (auto& dot : dots[row]) dot.begin(zero_correction<kShape>(input(row), group));
        }
      }
      BENTHIC_UNROLL for (int quad = 0; quad < kQuads; ++quad) {
        Codes<kShape.max_code> codes[kPanels];
        BENTHIC_UNROLL for (int panel = 0; panel < kPanels; ++panel) {
          codes[panel] = block(panel).codes(group * kQuads + quad);
        }
        BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
          const Words four = splat_word(read<uint32_t>(input(row).codes + (group * kQuads + quad) * 4));
          BENTHIC_UNROLL for (int panel = 0; panel < kPanels; ++panel) dots[row][panel].add(codes[panel], four, quad);
        }
      }
      BENTHIC_UNROLL for (int panel = 0; panel < kPanels; ++panel) {
        if constexpr (kGroups > 1) {
          const Words scale = block(panel).group_scale(group);
          BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
            products[row][panel] = dots[row][panel].add_scaled_to(products[row][panel], scale);
          }
        } else {
          BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) products[row][panel] = dots[row][panel].total();
        }
      }
    }
    BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
      BENTHIC_UNROLL for (int panel = 0; panel < kPanels; ++panel) {
        sums[row][panel] = add_block(block(panel), input(row), products[row][panel], sums[row][panel]);
      }
    }
  }
  lookahead.next = ahead.next;
}

// Stores one token's share of a matrix product's tile, whose first panel starts at `row` of the task.
template <int kPanels>
BENTHIC_INLINE void store_panels(const MatmulTask& task, int token, int row, const Floats (&sums)[kPanels]) {
  float* output = task.outputs[token] + task.first_output + row;
  const int left = task.rows - row;
  BENTHIC_UNROLL for (int panel = 0; panel < kPanels; ++panel) {
    if (panel * kLanes < left) store_some(output + panel * kLanes, sums[panel], left - panel * kLanes);
  }
}

}  // namespace benthic::cpu::BENTHIC_TABLE
