#pragma once

// Products of several tokens. Weights are unpacked once into scratch memory, and tiles of tokens pass over them.

#include "compute/cpu/kernels/crossed.h"
#include "compute/cpu/kernels/matmul/packed.h"

namespace benthic::cpu::BENTHIC_TABLE {

// A block with nothing left to unpack. Types of one shape share it, and with it their tiles.
template <BlockShape kBlockShape>
struct WideBlock {
  using Input = InputBlock<kBlockShape.values>;
  static constexpr BlockShape kShape = kBlockShape;
  static constexpr int kBlockValues = kShape.values;
  static constexpr int kGroups = kShape.values / kShape.group;
  static constexpr int kOffsetsAt = kGroups > 1 ? 1 + kGroups : 1;

  // Where a row's Inputs start, in bytes.
  static constexpr size_t first_input(int /*row_blocks*/) { return 0; }

  template <class Type>
  BENTHIC_INLINE void unpack(const Type& block) {
    _Pragma("GCC unroll 32") for (int octet = 0; octet < kShape.values / 8; ++octet) {
      Words words[2];
      unpack_octet(block, octet, words);
      quads[2 * octet] = Codes<kShape.max_code>::prepare(words[0]);
      quads[2 * octet + 1] = Codes<kShape.max_code>::prepare(words[1]);
    }
    extras[0] = bits_of(block.scale());
    if constexpr (kGroups > 1) {
      BENTHIC_UNROLL for (int group = 0; group < kGroups; ++group) extras[1 + group] = block.group_scale(group);
    }
    if constexpr (kShape.offsets) extras[kOffsetsAt] = bits_of(block.offset());
    if constexpr (kShape.offsets && kGroups > 1) {
      BENTHIC_UNROLL for (int pair = 0; pair < kGroups / 2; ++pair) {
        extras[kOffsetsAt + 1 + pair] = block.offset_pair(pair);
      }
    }
  }

  // Part by part, because g++ copies the whole through the stack.
  BENTHIC_BY_PART(Codes<kShape.max_code>, codes(ptrdiff_t quad) const, quads[quad].parts[part])
  BENTHIC_INLINE Floats scale() const { return from_bits(extras[0]); }
  BENTHIC_INLINE Words group_scale(ptrdiff_t group) const { return load_words(&extras[1 + group]); }
  BENTHIC_INLINE Floats offset() const { return from_bits(extras[kOffsetsAt]); }
  BENTHIC_INLINE Words offset_pair(int pair) const { return extras[kOffsetsAt + 1 + pair]; }

  Codes<kShape.max_code> quads[kShape.values / 4];
  Words extras[kOffsetsAt + (kShape.offsets ? 1 + kGroups / 2 : 0)];
};

constexpr int kTileTokens = native::kByteTileRows;
constexpr int kTilePanels = native::kByteTilePanels;
constexpr int kTileRows = kTilePanels * kPanelRows;
using TileSums = Floats[kTilePanels];  // of one token

template <class Wide, int kTokens>
__attribute__((noinline)) void add_tile(const Wide* panels, size_t first_input, int blocks, const void* const* rows,
                                        Lookahead& lookahead, TileSums* totals) {
  const void* inputs[kTokens];
  Floats sums[kTokens][kTilePanels];
  BENTHIC_UNROLL for (int token = 0; token < kTokens; ++token) {
    inputs[token] = static_cast<const std::byte*>(rows[token]) + first_input;
    BENTHIC_UNROLL for (int panel = 0; panel < kTilePanels; ++panel) sums[token][panel] = totals[token][panel];
  }
  byte_tile(panels, blocks, inputs, lookahead, sums);
  BENTHIC_UNROLL for (int token = 0; token < kTokens; ++token) {
    BENTHIC_UNROLL for (int panel = 0; panel < kTilePanels; ++panel) totals[token][panel] = sums[token][panel];
  }
}

// Adds the products of some tokens with unpacked blocks, whose inputs start at byte `first_input` of their rows.
template <class Wide>
BENTHIC_INLINE void add_tiles(const Wide* panels, size_t first_input, int blocks, const void* const* inputs, int tokens,
                              Lookahead& lookahead, TileSums* totals) {
  for (int token = 0, count = 0; token < tokens; token += count) {
    count = next_tile_rows(tokens - token, kTileTokens);
    with_constant<kTileTokens>(count, [&]<int kTokens>(Constant<kTokens>) {
      add_tile<Wide, kTokens>(panels, first_input, blocks, inputs + token, lookahead, totals + token);
    });
  }
}

// Unpacks some blocks of the tile of panels that starts at `row`, and requests as much of the next tile.
// Where the tile hangs over the end, it is zeros.
template <class Type, class Wide>
__attribute__((noinline)) void unpack_tile(const MatmulTask& task, int row, int first_block, int blocks, Wide* out) {
  alignas(64) std::byte buffer[Type::kBytes];
  const std::byte* ahead = task.weights + (row + kTileRows) * task.row_bytes + first_block * kTilePanels * Type::kBytes;
  for (int first = row; first < row + kTileRows; first += kPanelRows, out += blocks) {
    if (first >= task.rows) {
      std::memset(static_cast<void*>(out), 0, blocks * sizeof *out);
      continue;
    }
    const std::byte* panel = task.weights + first * task.row_bytes;
    for (int index = 0; index < blocks; ++index, ahead += Type::kBytes) {
      out[index].unpack(packed_block<Type>(task, panel, first_block + index, ahead, buffer));
    }
  }
}

template <class Wide>
using TileUnpacker = void (*)(const MatmulTask& task, int row, int first_block, int blocks, Wide* out);

constexpr int kFewTokens = 48;

// A few tokens, where memory is still the limit: unpacking and multiplying alternate every 256 columns, so that the
// weights' requests are spread evenly and the unpacked ones never leave the first-level cache.
template <class Wide>
void multiply_few(const MatmulTask& task, TileUnpacker<Wide> unpack) {
  constexpr int kBlocksAtOnce = 256 / Wide::kBlockValues;
  const int blocks = task.columns / Wide::kBlockValues;
  auto* wide = reinterpret_cast<Wide*>(task.scratch);
  TileSums sums[kFewTokens];
  // The tiles request about two thirds of what the next unpacking would, so memory is busy during both.
  const size_t block_bytes = kTileRows * task.row_bytes / blocks;
  const int groups = Wide::kGroups * ((task.tokens + kTileTokens - 1) / kTileTokens);
  const int lines = static_cast<int>(block_bytes * 2 / 3 / kCacheLine / groups) + 1;
  for (int row = 0; row < task.rows; row += kTileRows) {
    std::memset(static_cast<void*>(sums), 0, task.tokens * sizeof(TileSums));
    for (int first = 0; first < blocks; first += kBlocksAtOnce) {
      const int count = lesser(kBlocksAtOnce, blocks - first);
      unpack(task, row, first, count, wide);
      const std::byte* next = task.weights + (row + kTileRows) * task.row_bytes + (first + count) * block_bytes;
      Lookahead lookahead{next, next + count * block_bytes, lines};
      const size_t first_input = Wide::first_input(blocks) + first * sizeof(typename Wide::Input);
      add_tiles(wide, first_input, count, task.inputs, task.tokens, lookahead, sums);
    }
    for (int token = 0; token < task.tokens; ++token) store_panels(task, token, row, sums[token]);
  }
}

// Many tokens: a strip of panels is unpacked once, and every token passes over it while the next strip is fetched.
template <class Wide>
void multiply_many(const MatmulTask& task, TileUnpacker<Wide> unpack) {
  const int blocks = task.columns / Wide::kBlockValues;
  const int strip_rows = kTileRows * greater(1, static_cast<int>(kStripBytes / (kTilePanels * blocks * sizeof(Wide))));
  for (int first = 0; first < task.rows; first += strip_rows) {
    const int end = lesser(first + strip_rows, task.rows);
    const auto tile = [&](int row) {
      return reinterpret_cast<Wide*>(task.scratch) + (row - first) / kPanelRows * blocks;
    };
    for (int row = first; row < end; row += kTileRows) unpack(task, row, 0, blocks, tile(row));

    Lookahead lookahead{task.weights + end * task.row_bytes,
                        task.weights + lesser(end + strip_rows, task.rows) * task.row_bytes};
    for (int token = 0, tokens = 0; token < task.tokens; token += tokens) {
      tokens = next_tile_rows(task.tokens - token, kTileTokens);
      for (int row = first; row < end; row += kTileRows) {
        TileSums sums[kTileTokens];
        BENTHIC_UNROLL for (TileSums& of_token : sums) { BENTHIC_UNROLL for (Floats& sum : of_token) sum = splat(0); }
        with_constant<kTileTokens>(tokens, [&]<int kTokens>(Constant<kTokens>) {
          add_tile<Wide, kTokens>(tile(row), Wide::first_input(blocks), blocks, task.inputs + token, lookahead, sums);
        });
        for (int at = 0; at < tokens; ++at) store_panels(task, token + at, row, sums[at]);
      }
    }
  }
}

}  // namespace benthic::cpu::BENTHIC_TABLE
