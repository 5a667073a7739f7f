#pragma once

// Matrix products for every quantised type.
//
// Packing only transposes: a panel's block is word 0 of each of the sixteen rows' blocks, then word 1, and so on. A
// word of codes then holds four neighbouring weights, which is what a byte dot product takes. So a type is one small
// unpacker, which reads the file's layout on sixteen rows at once:
//
//   kShape              its BlockShape
//   quad(q)             codes 4q to 4q + 3, one in each byte; or octet(o, out), for quads 2o and 2o + 1 together
//   scale(), offset()
//   group_scale(g)      a signed integer
//   offset_pair(p)      the offsets of groups 2p and 2p + 1, in the two halves of a word

#include <type_traits>

#include "compute/cpu/kernels/crossed.h"
#include "compute/cpu/kernels/tiles.h"

namespace benthic::cpu::BENTHIC_TABLE {

// One packed block of a panel. The one or two bytes that do not fill a word are "loose": they are the first of the
// file's block, or the last, and the words are counted without them.
template <int kFileBytes, bool kLooseFirst = true>
struct Packed {
  static constexpr int kBytes = kFileBytes * kPanelRows;
  static constexpr int kWords = kFileBytes / 4;
  static constexpr int kLoose = kFileBytes % 4;

  // Meanwhile it requests every other line from `ahead` on, so that memory is not idle until the unpacking.
  static BENTHIC_INLINE void pack(const std::byte* rows, size_t stride, const std::byte* ahead, std::byte* out) {
    const std::byte* loose = rows + (kLooseFirst ? 0 : kWords * 4);
    if constexpr (kLoose > 0) {
      BENTHIC_UNROLL for (int row = 0; row < kPanelRows; ++row) {
        std::memcpy(out + kWords * 64 + row * kLoose, loose + row * stride, kLoose);
      }
    }
    for (int next = 0; next < kWords; next += 4) {
      const int first = lesser(next, kWords - 4);
      __builtin_prefetch(ahead + next * 64);
      __builtin_prefetch(ahead + next * 64 + 2 * kCacheLine);
      Words words[4];
      transpose_words(rows + (kLooseFirst ? kLoose : 0) + first * 4, stride, words);
      BENTHIC_UNROLL for (int at = 0; at < 4; ++at) store_words(out + (first + at) * 64, words[at]);
    }
  }

  BENTHIC_INLINE Words word(ptrdiff_t index) const { return load_words(bytes + index * 64); }
  // `count` bits that start at bit `first` of the words and lie within one.
  BENTHIC_INLINE Words bits(int first, int count) const {
    return (word(first / 32) >> first % 32) & ((1U << count) - 1);
  }
  // `count` bits from bit `first` of each of a word's bytes, moved to bit `to`.
  BENTHIC_INLINE Words fields(int index, int first, int count, int to = 0) const {
    const Words moved = first >= to ? word(index) >> (first - to) : word(index) << (to - first);
    return moved & ((((1U << count) - 1) << to) * 0x01010101U);
  }
  BENTHIC_INLINE Floats half(int index) const { return low_half_to_float(word(index / 2) >> index % 2 * 16); }
  BENTHIC_INLINE Floats loose_half() const { return load_halves(bytes + kWords * 64); }
  BENTHIC_INLINE Words loose_byte() const { return load_signed_bytes(bytes + kWords * 64) & 0xff; }

  const std::byte* bytes;
  // As many bytes, needed later, which are requested while these are unpacked. They may lie in several runs.
  const std::byte* ahead;
  int runs = 1;  // known when compiling
  size_t run_bytes = 0;
};

BENTHIC_INLINE Floats negated(Floats values) { return from_bits(bits_of(values) ^ splat_word(0x80000000)); }

// IQ4_NL's and IQ4_XS's sixteen levels, plus 128.
constexpr uint8_t kIq4Levels[16] = {1, 24, 45, 63, 79, 93, 106, 118, 129, 141, 153, 166, 181, 197, 217, 241};

template <class Type>
BENTHIC_INLINE void unpack_octet(const Type& block, int octet, Words (&out)[2]) {
  // A burst of requests would stall the arithmetic behind it, so each octet makes its share.
  constexpr int kLines = (Type::kBytes + kCacheLine - 1) / kCacheLine;
  constexpr int kOctets = Type::kShape.values / 8;
  BENTHIC_UNROLL for (int line = octet * kLines / kOctets; line < (octet + 1) * kLines / kOctets; ++line) {
    __builtin_prefetch(block.ahead + line % block.runs * block.run_bytes + line / block.runs * kCacheLine);
  }
  if constexpr (requires { block.quad(0); }) {
    out[0] = block.quad(2 * octet);
    out[1] = block.quad(2 * octet + 1);
  } else {
    block.octet(octet, out);
  }
}

// The packed form of a panel's block: where it is, or in `buffer` if the task's weights are the file's rows.
template <class Type>
BENTHIC_INLINE Type packed_block(const MatmulTask& task, const std::byte* panel, ptrdiff_t index,
                                 const std::byte* ahead, std::byte* buffer) {
  if (task.in_place) Type::pack(panel + index * (Type::kBytes / kPanelRows), task.row_bytes, ahead, buffer);
  Type block;
  block.bytes = task.in_place ? buffer : panel + index * Type::kBytes;
  block.ahead = ahead;
  return block;
}

template <class Type>
BENTHIC_INLINE Floats add_packed_block(const Type& block, const InputBlock<Type::kShape.values>& input, Floats sum) {
  constexpr BlockShape kShape = Type::kShape;
  Words products = splat_word(0);
  BENTHIC_UNROLL for (int group = 0; group < kShape.values / kShape.group; ++group) {
    DotSum<kShape.max_code> dot;
    if constexpr (kShape.zero != 0) dot.begin(zero_correction<kShape>(input, group));
    BENTHIC_UNROLL for (int step = 0; step < kShape.group / 4; step += 2) {
      const int quad = group * kShape.group / 4 + step;
      Words codes[2];
      unpack_octet(block, quad / 2, codes);
      BENTHIC_UNROLL for (int at = 0; at < 2; ++at) {
        const Words four = splat_word(read<uint32_t>(input.codes + (quad + at) * 4));
        dot.add(Codes<kShape.max_code>::prepare(codes[at]), four, step + at);
      }
    }
    if constexpr (kShape.values == kShape.group) {
      products = dot.total();
    } else {
      products = dot.add_scaled_to(products, block.group_scale(group));
    }
  }
  return add_block(block, input, products, sum);
}

// One token: each weight goes from memory through registers once.
template <class Type>
void multiply_one(const MatmulTask& shared) {
  const MatmulTask task = shared;
  const auto* input = static_cast<const InputBlock<Type::kShape.values>*>(task.inputs[0]);
  const int blocks = task.columns / Type::kShape.values;
  const int panels = (task.rows + kPanelRows - 1) / kPanelRows;
  const int stream_panels = (panels + native::kStreams - 1) / native::kStreams;
  // Rows in place are read across, so what they need next is the following panel. A packed block is not read in order,
  // so all of it must have been requested by its turn.
  const size_t fetch_distance =
      task.in_place ? kPanelRows * task.row_bytes : greater(4096 / native::kStreams, Type::kBytes);
  alignas(64) std::byte buffer[Type::kBytes];
  // The start of every stream at once, since a task may be only a few panels long.
  for (size_t at = 0; native::kStreams > 1 && !task.in_place && at < fetch_distance; at += kCacheLine) {
    for (int panel = 0; panel < panels; panel += stream_panels) {
      __builtin_prefetch(task.weights + panel * kPanelRows * task.row_bytes + at);
    }
  }
  for (int first = 0; first < stream_panels; ++first) {
    const int streams = native::kStreams == 1 ? 1 : (panels - first + stream_panels - 1) / stream_panels;
    Floats sums[native::kStreams];
    BENTHIC_UNROLL for (Floats& sum : sums) sum = splat(0);
    for (int index = 0; index < blocks; ++index) {
      _Pragma("GCC unroll 1") for (int stream = 0; stream < streams; ++stream) {
        const std::byte* panel = task.weights + (first + stream * stream_panels) * kPanelRows * task.row_bytes;
        Type block = packed_block<Type>(task, panel, index, panel + index * Type::kBytes + fetch_distance, buffer);
        if constexpr (Type::kShape.values == 256 && native::kStreams > 1) {
          // One block is too long for the other streams to wait, so each requests its share of all their next ones.
          const bool shared_out = streams == native::kStreams && !task.in_place;
          const size_t stream_bytes = stream_panels * kPanelRows * task.row_bytes;
          block.runs = native::kStreams;
          block.run_bytes = shared_out ? stream_bytes : Type::kBytes / native::kStreams;
          if (shared_out) block.ahead += stream * (Type::kBytes / native::kStreams - stream_bytes);
        }
        const auto* inputs = input + index;
        asm volatile("" : "+r"(inputs));  // or the streams would share a copy of the block, made on the stack
        sums[stream] = add_packed_block(block, *inputs, sums[stream]);
      }
    }
    for (int stream = 0; stream < streams; ++stream) {
      const int row = (first + stream * stream_panels) * kPanelRows;
      store_some(task.outputs[0] + task.first_output + row, sums[stream], task.rows - row);
    }
  }
}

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

template <class Type>
void multiply(const MatmulTask& task) {
  if (task.tokens == 1) return multiply_one<Type>(task);
  constexpr BlockShape kShape = Type::kShape;
#ifdef BENTHIC_NO_BYTE_DOT
  // Small codes are faster as bytes, and for middling ones only many tokens repay the longer unpacking.
  using Many = std::conditional_t<(kShape.max_code > 31), CrossedBlock<kShape.values>, WideBlock<kShape>>;
  using Few = std::conditional_t<(kShape.max_code > 127), Many, WideBlock<kShape>>;
#else
  using Many = WideBlock<kShape>;
  using Few = Many;
#endif
  if (task.tokens <= kFewTokens) return multiply_few(task, unpack_tile<Type, Few>);
  multiply_many(task, unpack_tile<Type, Many>);
}

template <class Type>
void add_type(KernelTable& table, TensorType type) {
  WeightKernels& kernels = table.weights[static_cast<int>(type)];
  kernels.pack = [](const std::byte* rows, size_t row_bytes, std::byte* panel) {
    for (size_t at = 0; at < row_bytes; at += Type::kBytes / kPanelRows) {
      Type::pack(rows + at, row_bytes, rows, panel + at * kPanelRows);
    }
  };
  kernels.matmul = multiply<Type>;
}

}  // namespace benthic::cpu::BENTHIC_TABLE
