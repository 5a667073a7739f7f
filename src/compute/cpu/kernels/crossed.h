#pragma once

// Products of several tokens with large codes, where the processor has no byte dot product that takes them whole.
//
// Weights and inputs become 16-bit integers, and one multiplication does the work of two (Winograd, 1968):
//
//     w0 x0 + w1 x1 = (w0 + x1) (w1 + x0) - w0 w1 - x0 x1
//
// The last two terms belong to one side each, so they are summed beforehand. What is left is one multiplication for
// three additions, which fills every vector port. Sums wrap around, and the total is exact because it fits.

#include "compute/cpu/kernels/tiles.h"

#ifdef BENTHIC_NO_BYTE_DOT

namespace benthic::cpu::BENTHIC_TABLE {

// Signed bytes, widened.
struct EvenAndOdd {
  static BENTHIC_INLINE EvenAndOdd of(native::Word bytes) {
    return {(native::Shorts)(bytes << 8) >> 8, (native::Shorts)bytes >> 8};
  }
  BENTHIC_INLINE native::Word add_products_to(native::Word sum) const {
    return native::add_pair_products(sum, (native::Word)even, (native::Word)odd);
  }

  native::Shorts even;
  native::Shorts odd;
};

// Writes a row's CrossedInputs behind its InputBlocks.
template <int kValues>
void cross_inputs(InputBlock<kValues>* in, int blocks) {
  auto* out = reinterpret_cast<CrossedInput<kValues>*>(in + blocks);
  for (const auto* end = in + blocks; in < end; ++in, ++out) {
    native::Word own{};
    for (size_t at = 0; at < kValues; at += sizeof own) {
      const auto codes = EvenAndOdd::of(read<native::Word>(in->codes + at));
      std::memcpy(out->even + at / 2, &codes.even, sizeof own);
      std::memcpy(out->odd + at / 2, &codes.odd, sizeof own);
      own = codes.add_products_to(own);
    }
    out->scale = in->scale;
    out->minus_own_products = -reduce_native(own, [](auto left, auto right) { return left + right; });
  }
}

// A panel's block, with its zero point and its group scales applied.
template <int kValues>
struct CrossedBlock {
  using Input = CrossedInput<kValues>;
  static constexpr int kBlockValues = kValues;
  static constexpr int kGroups = kValues / 32;

  static constexpr size_t first_input(int row_blocks) { return row_blocks * sizeof(InputBlock<kValues>); }

  template <class Type>
  BENTHIC_INLINE void unpack(const Type& block) {
    constexpr BlockShape kShape = Type::kShape;
    static_assert(!kShape.offsets);
    native::Word own[kParts] = {};
    _Pragma("GCC unroll 32") for (int octet = 0; octet < kValues / 8; ++octet) {
      Words codes[2];
      unpack_octet(block, octet, codes);
      BENTHIC_UNROLL for (int at = 0; at < 2; ++at) {
        BENTHIC_EACH_PART {
          // Each byte less the zero point, without a borrow from its neighbour.
          const native::Word raised = codes[at].parts[part] + (128 - kShape.zero) * 0x01010101U;
          auto weights = EvenAndOdd::of(raised ^ 0x80808080);
          if constexpr (kValues > kShape.group) {
            const auto factor =
                (native::Shorts)native::doubled(block.group_scale(octet * 8 / kShape.group).parts[part]);
            weights = {weights.even * factor, weights.odd * factor};
          }
          quads[2 * octet + at][part].even = weights.even;
          quads[2 * octet + at][part].odd = weights.odd;
          own[part] = weights.add_products_to(own[part]);
          native::settle(own[part]);
        }
      }
    }
    store_words(&own_products, {own[0], own[1]});
    store_words(&scale, bits_of(block.scale()));
  }

  EvenAndOdd quads[kValues / 4][kParts];
  Words own_products;
  Floats scale;
};

// As for bytes, but an input is `count` CrossedInputs.
template <int kValues, int kRows>
BENTHIC_INLINE void byte_tile(const CrossedBlock<kValues>* panel, int count, const void* const* inputs, auto& lookahead,
                              Floats (&sums)[kRows][1]) {
  auto ahead = lookahead;
  for (ptrdiff_t index = 0; index < count; ++index, ++panel) {
    const auto input = [&](int row) -> auto& { return static_cast<const CrossedInput<kValues>*>(inputs[row])[index]; };
    Words products[kRows];
    BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
      products[row] = splat_word(input(row).minus_own_products) - panel->own_products;
    }
    _Pragma("GCC unroll 1") for (ptrdiff_t first = 0; first < kValues / 4; first += 8) {
      ahead.fetch_for_group();
      BENTHIC_UNROLL for (int at = 0; at < 8; ++at) {
        EvenAndOdd weights[kParts];
        BENTHIC_EACH_PART weights[part] = {panel->quads[first + at][part].even, panel->quads[first + at][part].odd};
        BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
          const auto even = (native::Shorts)native::splat(read<uint32_t>(input(row).even + 2 * (first + at)));
          const auto odd = (native::Shorts)native::splat(read<uint32_t>(input(row).odd + 2 * (first + at)));
          BENTHIC_EACH_PART {
            native::Word& sum = products[row].parts[part];
            sum = EvenAndOdd{weights[part].even + odd, weights[part].odd + even}.add_products_to(sum);
            native::settle(sum);
          }
        }
      }
    }
    BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
      sums[row][0] = fused(to_float(products[row]), panel->scale * splat(input(row).scale), sums[row][0]);
    }
  }
  lookahead.next = ahead.next;
}

}  // namespace benthic::cpu::BENTHIC_TABLE

#endif
