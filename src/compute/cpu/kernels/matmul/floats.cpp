// Matrix products against F32, F16 and BF16 weights. A packed panel is the transpose of its rows: [column][16].

#include "compute/cpu/kernels/table.h"
#include "compute/cpu/kernels/tiles.h"

namespace benthic::cpu::BENTHIC_TABLE {
namespace {

template <class Lanes>
void pack_panel(const std::byte* rows, size_t row_bytes, std::byte* panel) {
  constexpr int kValueBytes = Lanes::kBytes / kLanes;
  size_t at = 0;
  for (; at + 16 <= row_bytes; at += 16) {
    Words words[4];
    transpose_words(rows + at, row_bytes, words);
    BENTHIC_UNROLL for (int index = 0; index < 4; ++index) {
      std::byte* out = panel + at * kPanelRows + index * 64;
      if constexpr (kValueBytes == 4) {
        store_words(out, words[index]);
      } else {
        store_shorts(out, words[index]);
        store_shorts(out + Lanes::kBytes, words[index] >> 16);
      }
    }
  }
  for (; at < row_bytes; at += kValueBytes) {
    for (int row = 0; row < kPanelRows; ++row) {
      std::memcpy(panel + at * kPanelRows + row * kValueBytes, rows + row * row_bytes + at, kValueBytes);
    }
  }
}

template <class Lanes, int kTokens, int kPanels>
__attribute__((noinline)) void multiply_tile(const MatmulTask& task, const std::byte* panels, int row, int token,
                                             Lookahead& lookahead) {
  Floats sums[kTokens][kPanels];
  float_tile<Lanes>(panels, kPanelRows * task.row_bytes, task.inputs + token, 0, task.columns, lookahead, sums);
  BENTHIC_UNROLL for (int at = 0; at < kTokens; ++at) store_panels(task, token + at, row, sums[at]);
}

template <class Lanes>
void multiply(const MatmulTask& task) {
  constexpr int kStripRows = 4 * kPanelRows;
  constexpr int kTileTokens = 6;
  for (int first = 0; first < task.rows; first += kStripRows) {
    const int end = lesser(first + kStripRows, task.rows);
    const std::byte* strip = task.weights + first * task.row_bytes;
    if (task.in_place) {
      for (int row = 0; row < end - first; row += kPanelRows) {
        pack_panel<Lanes>(strip + row * task.row_bytes, task.row_bytes, task.scratch + row * task.row_bytes);
      }
      strip = task.scratch;
    }
    Lookahead lookahead{task.weights + end * task.row_bytes,
                        task.weights + lesser(end + kStripRows, task.rows) * task.row_bytes};
    for (int token = 0, tokens = 0; token < task.tokens; token += tokens) {
      tokens = next_tile_rows(task.tokens - token, kTileTokens);
      with_constant<kTileTokens>(tokens, [&]<int kTokens>(Constant<kTokens>) {
        constexpr int kPanels = native::float_tile_panels(kTokens);
        int row = first;
        for (; row + kPanels * kPanelRows <= end; row += kPanels * kPanelRows) {
          multiply_tile<Lanes, kTokens, kPanels>(task, strip + (row - first) * task.row_bytes, row, token, lookahead);
        }
        for (; row < end; row += kPanelRows) {
          multiply_tile<Lanes, kTokens, 1>(task, strip + (row - first) * task.row_bytes, row, token, lookahead);
        }
      });
    }
  }
}

}  // namespace

void add_float_kernels(KernelTable& table) {
  table.weights[static_cast<int>(TensorType::f32)] = {pack_panel<F32Lanes>, multiply<F32Lanes>};
  table.weights[static_cast<int>(TensorType::f16)] = {pack_panel<F16Lanes>, multiply<F16Lanes>};
  table.weights[static_cast<int>(TensorType::bf16)] = {pack_panel<Bf16Lanes>, multiply<Bf16Lanes>};
}

}  // namespace benthic::cpu::BENTHIC_TABLE
