#pragma once

// Matrix products for every quantised type: the choice of a kernel by the number of tokens.

#include <type_traits>

#include "compute/cpu/kernels/matmul/direct.h"
#include "compute/cpu/kernels/matmul/tiled.h"

namespace benthic::cpu::BENTHIC_TABLE {

template <class Type>
void multiply(const MatmulTask& task) {
  constexpr BlockShape kShape = Type::kShape;
  if (task.tokens <= most_direct_tokens<Type>()) {
    constexpr int kAtOnce = lesser(most_direct_tokens<Type>(), kTileTokens);
    return with_constant<kAtOnce>(next_tile_rows(task.tokens, kAtOnce),
                                  [&]<int kTokens>(Constant<kTokens>) { multiply_directly<Type, kTokens>(task); });
  }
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
  kernels.streams = native::kStreams;
}

}  // namespace benthic::cpu::BENTHIC_TABLE
