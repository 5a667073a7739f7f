// Attention over the pages of one KV head. A page is a span: its result is computed from zero against its own largest
// score, and spans are folded in order. Prefill and decode differ only in how many queries share a pass.

#include "compute/cpu/kernels/kv_layout.h"
#include "compute/cpu/kernels/math.h"
#include "compute/cpu/kernels/table.h"

namespace benthic::cpu::BENTHIC_TABLE {
namespace {

constexpr int kSpanPanels = kPageTokens / kLanes;

using SpanLookahead = LookaheadOf<native::kStreams>;

// A few queries against one span.
template <int kRows>
struct Tile {
  alignas(64) float weights[kRows][kPageTokens];  // scores, and then 2^(score - largest)
  // The fold is partial * old_factor + span's result * new_factor. A lane of these is a row.
  alignas(64) float old_factors[kLanes];
  alignas(64) float new_factors[kLanes];
  const void* queries[kRows];
  float* partials[kRows];
  const std::byte* head;
  int head_size;
  int first;  // the keys of the span that any row sees
  int end;
  bool apart;  // the partials are written, not folded into
};

// What a fold multiplies its two sides by.
BENTHIC_INLINE void fold_factors(Floats old_largest, Floats span_largest, float* old_factors, float* new_factors) {
  const Floats largest = larger(old_largest, span_largest);
  store(old_factors, power_of_two(old_largest - largest));
  store(new_factors, power_of_two(span_largest - largest));
}

template <int kRows, int kPanels>
BENTHIC_INLINE void store_scores(Tile<kRows>& tile, int first_row, int first_panel, const auto& sums) {
  BENTHIC_UNROLL for (int row = 0; row < static_cast<int>(sizeof sums / sizeof sums[0]); ++row) {
    BENTHIC_UNROLL for (int at = 0; at < kPanels; ++at) {
      store(tile.weights[first_row + row] + (first_panel + at) * kLanes, sums[row][at]);
    }
  }
}

template <int kRows>
void score_f16(Tile<kRows>& tile, SpanLookahead& lookahead) {
  constexpr int kPanels = native::float_tile_panels(kRows);
  const size_t panel_bytes = tile.head_size * F16Lanes::kBytes;
  for (int panel = tile.first / kLanes / kPanels * kPanels; panel * kLanes < tile.end; panel += kPanels) {
    Floats sums[kRows][kPanels];
    float_tile<F16Lanes>(tile.head + panel * panel_bytes, panel_bytes, tile.queries, 0, tile.head_size, lookahead,
                         sums);
    store_scores<kRows, kPanels>(tile, 0, panel, sums);
  }
}

#ifdef BENTHIC_NO_BYTE_DOT
// One vector of keys at a time, so that every row's two sums stay in registers.
template <int kRows>
__attribute__((noinline)) void score_q8(Tile<kRows>& tile, SpanLookahead& lookahead) {
  const ptrdiff_t blocks = tile.head_size / 32;
  const auto* keys = reinterpret_cast<const KeyBlock*>(tile.head);
  const int first = tile.first / kLanes * kLanes;
  const int end = tile.end;
  SpanLookahead ahead = lookahead;
  for (int key = first; key < end; key += kLanes) {
    BENTHIC_UNROLL for (float* scores : tile.weights) store(scores + key, splat(0));
    for (ptrdiff_t index = 0; index < blocks; ++index) {
      const KeyBlock& block = keys[key / kLanes * blocks + index];
      const SplitQueryBlock* queries[kRows];
      BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
        queries[row] = static_cast<const SplitQueryBlock*>(tile.queries[row]) + index;
      }
      ahead.fetch_for_group();
      _Pragma("GCC unroll 1") for (ptrdiff_t lane = 0; lane < kLanes; lane += kPartLanes) {
        asm volatile("" : : : "memory");  // or the queries would be copied to the stack for both rounds
        // Nibbles of the queries times whole bytes of the keys sum as far as the other way round.
        native::DotSum<15> low[kRows];
        native::DotSum<15> high[kRows];
        BENTHIC_UNROLL for (int quad = 0; quad < 8; ++quad) {
          const auto codes = read<native::Word>(block.quads[quad] + lane);
          BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
            low[row].add({codes}, queries[row]->low[quad], quad);
            high[row].add({codes}, queries[row]->high[quad], quad);
          }
        }
        const native::Float scale = native::load_halves(block.scales + lane);
        BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
          float* scores = tile.weights[row] + key + lane;
          low[row].begin(queries[row]->zero_correction);
          const native::Word total =
              native::add_pair_products(low[row].total(), high[row].narrow, native::splat(0x00100010U));
          const native::Float sum =
              native::fused(native::to_float(total), scale * queries[row]->scale, read<native::Float>(scores));
          std::memcpy(scores, &sum, sizeof sum);
        }
      }
    }
  }
  lookahead.next = ahead.next;
}
#else
template <int kRows, int kFirstRow = 0>
void score_q8(Tile<kRows>& tile, SpanLookahead& lookahead) {
  constexpr int kPanels = native::kByteTilePanels;
  constexpr int kNow = next_tile_rows(kRows - kFirstRow, native::kByteTileRows);
  const int blocks = tile.head_size / 32;
  const auto* keys = reinterpret_cast<const KeyBlock*>(tile.head);
  for (int panel = tile.first / kLanes / kPanels * kPanels; panel * kLanes < tile.end; panel += kPanels) {
    Floats sums[kNow][kPanels] = {};
    byte_tile(keys + panel * blocks, blocks, tile.queries + kFirstRow, lookahead, sums);
    store_scores<kRows, kPanels>(tile, kFirstRow, panel, sums);
  }
  if constexpr (kFirstRow + kNow < kRows) score_q8<kRows, kFirstRow + kNow>(tile, lookahead);
}
#endif

// Turns scores into weights, and folds each row's largest score and total. Keys that a row does not see weigh zero.
template <int kRows>
void weigh_scores(Tile<kRows>& tile, const QueryRow* rows, int span_start, SpanLookahead& lookahead) {
  alignas(64) float old_largest[kLanes] = {};
  alignas(64) float largest[kLanes] = {};
  float totals[kRows];
  for (int row = 0; row < kRows; ++row) {
    float* scores = tile.weights[row];
    const int first = lesser(greater(rows[row].first_key - span_start, 0), kPageTokens);
    for (int key = 0; key < first; ++key) scores[key] = -kInfinity;
    for (int key = greater(rows[row].end_key - span_start, 0); key < kPageTokens; ++key) scores[key] = -kInfinity;
    // The floor is finite, so a row that sees nothing here has weights of zero and leaves its partial as it was.
    Floats most = splat(kNoScore);
    BENTHIC_UNROLL for (int at = 0; at < kSpanPanels; ++at) most = larger(load(scores + at * kLanes), most);
    largest[row] = largest_of(most);
    old_largest[row] = tile.apart ? kNoScore : tile.partials[row][tile.head_size];
  }
  for (int row = 0; row < kRows; ++row) {
    float* scores = tile.weights[row];
    Floats total = splat(0);
    lookahead.fetch(4 * kCacheLine);
    const Floats most = splat(largest[row]);
    for (int key = 0; key < kPageTokens; key += 2 * kLanes) {
      Floats weights[] = {load(scores + key) - most, load(scores + key + kLanes) - most};
      powers_of_two(weights);
      store(scores + key, weights[0]);
      store(scores + key + kLanes, weights[1]);
      total = total + weights[0] + weights[1];
    }
    totals[row] = sum_of(total);
  }
  fold_factors(load(old_largest), load(largest), tile.old_factors, tile.new_factors);
  for (int row = 0; row < kRows; ++row) {
    float* extra = tile.partials[row] + tile.head_size;
    extra[0] = old_largest[row] > largest[row] ? old_largest[row] : largest[row];
    extra[1] =
        tile.apart ? totals[row] : __builtin_fmaf(extra[1], tile.old_factors[row], totals[row] * tile.new_factors[row]);
  }
}

// Sums kPanels * 16 channels of the values under `weights`, and folds them in.
template <class Lanes, int kPanels, int kRows>
void weigh_values(const Tile<kRows>& tile, const std::byte* values, int channel,
                  const float (&weights)[kRows][kPageTokens], SpanLookahead& lookahead) {
  constexpr size_t kPanelBytes = kPageTokens * Lanes::kBytes;
  const void* inputs[kRows];
  BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) inputs[row] = weights[row];
  Floats sums[kRows][kPanels];
  float_tile<Lanes>(values + channel / kLanes * kPanelBytes, kPanelBytes, inputs, tile.first, tile.end, lookahead,
                    sums);
  const bool apart = tile.apart;
  BENTHIC_UNROLL for (int row = 0; row < kRows; ++row) {
    float* partial = tile.partials[row] + channel;
    const Floats old_factor = splat(tile.old_factors[row]);
    const Floats new_factor = splat(tile.new_factors[row]);
    BENTHIC_UNROLL for (int at = 0; at < kPanels; ++at) {
      const Floats sum = sums[row][at];
      store(partial + at * kLanes, apart ? sum : fused(load(partial + at * kLanes), old_factor, sum * new_factor));
    }
  }
}

template <int kRows>
void weigh_f16(const Tile<kRows>& tile, SpanLookahead& lookahead) {
  constexpr int kPanels = native::float_tile_panels(kRows);
  const std::byte* values = tile.head + key_bytes<KvType::f16>(tile.head_size);
  int channel = 0;
  for (; channel + kPanels * kLanes <= tile.head_size; channel += kPanels * kLanes) {
    weigh_values<F16Lanes, kPanels>(tile, values, channel, tile.weights, lookahead);
  }
  for (; channel < tile.head_size; channel += kLanes) {
    weigh_values<F16Lanes, 1>(tile, values, channel, tile.weights, lookahead);
  }
}

// Each block's scales go into the weights, which stay 32-bit floats.
template <int kRows>
void weigh_q8(const Tile<kRows>& tile, SpanLookahead& lookahead) {
  constexpr int kPanels = lesser(native::float_tile_panels(kRows), 2);
  const std::byte* values = tile.head + key_bytes<KvType::q8_0>(tile.head_size);
  const auto* scales = reinterpret_cast<const uint16_t*>(values + tile.head_size * kPageTokens);
  alignas(64) float scaled[kRows][kPageTokens];
  for (int block = 0; block < tile.head_size; block += 32, scales += kPageTokens) {
    for (int key = 0; key < kPageTokens; key += kLanes) {
      const Floats scale = load_halves(scales + key);
      BENTHIC_UNROLL for (int row = 0; row < kRows; ++row)
          store(scaled[row] + key, load(tile.weights[row] + key) * scale);
    }
    for (int channel = block; channel < block + 32; channel += kPanels * kLanes) {
      weigh_values<ByteLanes, kPanels>(tile, values, channel, scaled, lookahead);
    }
  }
}

template <int kRows>
void attend_tile(const AttentionTask& task, const QueryRow* rows, int span, SpanLookahead& lookahead) {
  const int span_start = span * kPageTokens;
  Tile<kRows> tile;
  tile.head = task.head + task.pages[span] * task.page_bytes;
  tile.head_size = task.head_size;
  tile.apart = task.span_stride != 0;
  // Rows come in the order of their tokens.
  tile.first = lesser(greater(rows[0].first_key - span_start, 0), kPageTokens);
  tile.end = lesser(rows[kRows - 1].end_key - span_start, kPageTokens);
  if (tile.first >= tile.end && !tile.apart) return;
  for (int row = 0; row < kRows; ++row) {
    tile.queries[row] = rows[row].query;
    tile.partials[row] = rows[row].partial + (span - task.first_span) * task.span_stride;
  }
  task.type == KvType::f16 ? score_f16(tile, lookahead) : score_q8(tile, lookahead);
  weigh_scores(tile, rows, span_start, lookahead);
  task.type == KvType::f16 ? weigh_f16(tile, lookahead) : weigh_q8(tile, lookahead);
}

// Requests at once what the first `tokens` tokens of a head take.
void fetch_tokens(const AttentionTask& task, const std::byte* head, size_t key_bytes, int tokens) {
  const auto fetch = [](const std::byte* from, size_t bytes) {
    for (size_t at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(from + at, 0, 2);
  };
  const size_t lane_bytes = task.type == KvType::f16 ? F16Lanes::kBytes : ByteLanes::kBytes;
  const size_t value_bytes = task.head_size / kLanes * kPageTokens * lane_bytes;
  fetch(head, key_bytes / kSpanPanels * ((tokens + kLanes - 1) / kLanes));
  fetch(head + key_bytes + value_bytes, key_bytes - value_bytes);
  for (size_t at = 0; at < value_bytes; at += kPageTokens * lane_bytes)
    fetch(head + key_bytes + at, tokens * lane_bytes);
}

void attend(const AttentionTask& task) {
  const size_t half_bytes =
      task.type == KvType::f16 ? key_bytes<KvType::f16>(task.head_size) : key_bytes<KvType::q8_0>(task.head_size);
  const auto head = [&](int span) { return task.head + task.pages[span] * task.page_bytes; };
  const auto tokens = [&](int span) {
    return lesser(task.rows[task.row_count - 1].end_key - span * kPageTokens, kPageTokens);
  };
  if (task.relay == nullptr || !task.relay->requested) {
    fetch_tokens(task, head(task.first_span), half_bytes, tokens(task.first_span));
  }
  // Six rows are the fastest tile everywhere, but one pass is better than two.
  const int most =
      task.row_count <= native::kFloatTileRows ? native::kFloatTileRows : lesser(native::kFloatTileRows, 6);
  for (int span = task.first_span; span < task.end_span; ++span) {
    SpanLookahead lookahead;
    if (span + 1 < task.end_span && tokens(span + 1) == kPageTokens) {
      lookahead = SpanLookahead::over(head(span + 1), 2 * half_bytes);
    } else if (span + 1 < task.end_span) {
      fetch_tokens(task, head(span + 1), half_bytes, tokens(span + 1));
    } else if (const std::byte* next = task.relay != nullptr ? task.relay->claim_next(*task.relay) : nullptr) {
      lookahead = SpanLookahead::over(next, 2 * half_bytes);
    }
    for (int row = 0, rows = 0; row < task.row_count; row += rows) {
      rows = next_tile_rows(task.row_count - row, most);
      with_constant<native::kFloatTileRows>(
          rows, [&]<int kRows>(Constant<kRows>) { attend_tile<kRows>(task, task.rows + row, span, lookahead); });
    }
  }
}

void finish_attention(int head_size, const float* partials, int count, size_t stride, float* out) {
  float largest = kNoScore;
  float total = 0;
  for (int channel = 0; channel < head_size; channel += kLanes) store(out + channel, splat(0));
  // Sixteen spans at a time: their factors first, then one pass over the channels.
  for (int first = 0; first < count; first += kLanes, partials += kLanes * stride) {
    const int spans = lesser(count - first, kLanes);
    alignas(64) float old_factors[kLanes] = {};
    alignas(64) float new_factors[kLanes] = {};
    for (int span = 0; span < spans; ++span) {
      old_factors[span] = largest;
      new_factors[span] = partials[span * stride + head_size];
      largest = largest > new_factors[span] ? largest : new_factors[span];
    }
    fold_factors(load(old_factors), load(new_factors), old_factors, new_factors);
    for (int span = 0; span < spans; ++span) {
      total = __builtin_fmaf(total, old_factors[span], partials[span * stride + head_size + 1] * new_factors[span]);
    }
    for (int channel = 0; channel < head_size; channel += kLanes) {
      Floats sum = load(out + channel);
      for (int span = 0; span < spans; ++span) {
        sum = fused(sum, splat(old_factors[span]), load(partials + span * stride + channel) * splat(new_factors[span]));
      }
      store(out + channel, sum);
    }
  }
  // Adding zero gives every zero the same sign.
  for (int channel = 0; channel < head_size; channel += kLanes) {
    store(out + channel, load(out + channel) / splat(total) + splat(0));
  }
}

}  // namespace

void add_attention_kernels(KernelTable& table) {
  table.attend = attend;
  table.finish_attention = finish_attention;
}

}  // namespace benthic::cpu::BENTHIC_TABLE
