#pragma once

// Products of so few tokens that memory is the limit. Weights are unpacked in registers, and never stored.

#include "compute/cpu/kernels/matmul/packed.h"

namespace benthic::cpu::BENTHIC_TABLE {

// Each tile of tokens unpacks the weights again, so only whole bytes are worth several. A block of 256 is unrolled
// whole, and for more than two tokens it would overflow the cache of decoded instructions.
template <class Type>
constexpr int most_direct_tokens() {
  constexpr bool kIsBytes = Type::kBytes > Type::kShape.values * kPanelRows;
  return lesser(native::kDirectTokens, Type::kShape.values == 256 ? 2 : kIsBytes ? 16 : native::kByteTileRows);
}

template <class Type, int kTokens>
BENTHIC_INLINE void add_packed_block(const Type& block, const InputBlock<Type::kShape.values>* const (&inputs)[kTokens],
                                     Floats* sums) {
  constexpr BlockShape kShape = Type::kShape;
  Words products[kTokens];
  BENTHIC_UNROLL for (Words& product : products) product = splat_word(0);
  BENTHIC_UNROLL for (int group = 0; group < kShape.values / kShape.group; ++group) {
    DotSum<kShape.max_code> dots[kTokens];
    if constexpr (kShape.zero != 0) {
      BENTHIC_UNROLL for (int token = 0; token < kTokens; ++token) {
        dots[token].begin(zero_correction<kShape>(*inputs[token], group));
      }
    }
    BENTHIC_UNROLL for (int step = 0; step < kShape.group / 4; step += 2) {
      const int quad = group * kShape.group / 4 + step;
      Words words[2];
      unpack_octet(block, quad / 2, words);
      BENTHIC_UNROLL for (int at = 0; at < 2; ++at) {
        const auto codes = Codes<kShape.max_code>::prepare(words[at]);
        BENTHIC_UNROLL for (int token = 0; token < kTokens; ++token) {
          dots[token].add(codes, splat_word(read<uint32_t>(inputs[token]->codes + (quad + at) * 4)), step + at);
        }
      }
    }
    if constexpr (kShape.values == kShape.group) {
      BENTHIC_UNROLL for (int token = 0; token < kTokens; ++token) products[token] = dots[token].total();
    } else {
      const Words scale = block.group_scale(group);
      BENTHIC_UNROLL for (int token = 0; token < kTokens; ++token) {
        products[token] = dots[token].add_scaled_to(products[token], scale);
      }
#ifdef BENTHIC_NO_BYTE_DOT
      // Later groups load their words again, which is cheaper than spilling these.
      asm volatile("" : : : "memory");
#endif
    }
  }
  BENTHIC_UNROLL for (int token = 0; token < kTokens; ++token) {
    sums[token] = add_block(block, *inputs[token], products[token], sums[token]);
  }
}

// It takes kTokens tokens at a time. If those do not divide the task's tokens, the last is repeated.
template <class Type, int kTokens>
void multiply_directly(const MatmulTask& shared) {
  using Input = InputBlock<Type::kShape.values>;
  constexpr int kStreams = native::kStreams;
  constexpr int kMost = kTokens == 1 ? 1 : most_direct_tokens<Type>();
  const MatmulTask task = shared;
  const int tokens = kTokens == 1 ? 1 : task.tokens;
  const Input* rows[kMost];
  for (int token = 0; token < kMost; ++token)
    rows[token] = static_cast<const Input*>(task.inputs[lesser(token, tokens - 1)]);
  const int blocks = task.columns / Type::kShape.values;
  const int panels = (task.rows + kPanelRows - 1) / kPanelRows;
  const int stream_panels = (panels + kStreams - 1) / kStreams;
  // Rows in place are read across, so what they need next is the following panel. A packed block is not read in order,
  // so all of it must have been requested by its turn.
  const size_t fetch_distance =
      task.in_place ? kPanelRows * task.row_bytes : greater(native::kStreamLead, Type::kBytes);
  alignas(64) std::byte buffer[Type::kBytes];
  // The start of every stream at once, since a task may be only a few panels long.
  for (size_t at = 0; kStreams > 1 && !task.in_place && at < fetch_distance; at += kCacheLine) {
    for (int panel = 0; panel < panels; panel += stream_panels) {
      __builtin_prefetch(task.weights + panel * kPanelRows * task.row_bytes + at);
    }
  }
  for (int first = 0; first < stream_panels; ++first) {
    const int streams = kStreams == 1 ? 1 : (panels - first + stream_panels - 1) / stream_panels;
    Floats sums[kStreams][kMost];
    BENTHIC_UNROLL for (auto& of_stream : sums) { BENTHIC_UNROLL for (Floats& sum : of_stream) sum = splat(0); }
    for (int index = 0; index < blocks; ++index) {
      _Pragma("GCC unroll 1") for (int stream = 0; stream < streams; ++stream) {
        const std::byte* panel = task.weights + (first + stream * stream_panels) * kPanelRows * task.row_bytes;
        Type block = packed_block<Type>(task, panel, index, panel + index * Type::kBytes + fetch_distance, buffer);
        if constexpr (Type::kShape.values == 256 && kStreams > 1) {
          // One block is too long for the other streams to wait, so each requests its share of all their next ones.
          const bool shared_out = streams == kStreams && !task.in_place;
          const size_t stream_bytes = stream_panels * kPanelRows * task.row_bytes;
          block.runs = kStreams;
          block.run_bytes = shared_out ? stream_bytes : Type::kBytes / kStreams;
          if (shared_out) block.ahead += stream * (Type::kBytes / kStreams - stream_bytes);
        }
        _Pragma("GCC unroll 1") for (int token = 0; token < tokens; token += kTokens) {
          const Input* inputs[kTokens];
          BENTHIC_UNROLL for (int at = 0; at < kTokens; ++at) {
            inputs[at] = rows[token + at] + index;
            asm volatile("" : "+r"(inputs[at]));  // or the streams would share a copy of the block, made on the stack
          }
          if constexpr (kTokens > 1) asm volatile("" : "+r"(block.bytes));  // or it would be unpacked to the stack
          add_packed_block(block, inputs, sums[stream] + token);
        }
      }
    }
    for (int stream = 0; stream < streams; ++stream) {
      const int row = (first + stream * stream_panels) * kPanelRows;
      for (int token = 0; token < tokens; ++token) {
        store_some(task.outputs[token] + task.first_output + row, sums[stream][token], task.rows - row);
      }
    }
  }
}

}  // namespace benthic::cpu::BENTHIC_TABLE
