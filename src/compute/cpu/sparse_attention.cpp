#include "compute/cpu/sparse_attention.h"

#include <array>
#include <numbers>
#include <numeric>

#include "compute/cpu/sparse_pages.h"

namespace benthic::cpu {
namespace {

size_t partial_floats(const Attention& op) { return op.store.shape.head_size + kPartialExtra; }

int most_spans(const Attention& op) { return divide_up(op.selection.width + 1, kPageBlocks); }

}  // namespace

// Neighbouring pieces are neighbouring tokens, which tend to choose the same blocks.
SparseAttention::Piece SparseAttention::piece_at(const Attention& op, int index) const {
  const int row = index % op.queries.count;
  const int seen = context_.step.index_of(row) + 1;
  const int chosen = std::min(op.selection.width, seen / kBlockTokens);
  const int keys = chosen * kBlockTokens + seen % kBlockTokens;
  const int spans = divide_up(keys, kPageTokens);
  return {row, index / op.queries.count, group_size(op), chosen, keys, spans, spans * partial_floats(op)};
}

void SparseAttention::attend_spans(const Attention& op, const Piece& piece, int first_span, int end_span,
                                   float* partials, int thread) {
  const Step& step = context_.step;
  const int head_size = op.store.shape.head_size;
  const int query_floats = piece.heads * head_size;
  const int block_count = (end_span - first_span) * kPageBlocks;
  auto* queries =
      reinterpret_cast<float*>(thread_blocks_[thread].take(query_floats * sizeof(float) + block_count * sizeof(void*)));
  auto* blocks = reinterpret_cast<const std::byte**>(queries + query_floats);

  const float* from = row_of(op.queries, piece.row) + piece.kv_head * query_floats;
  const float to_bits = op.scale * std::numbers::log2e_v<float>;
  for (int head = 0; head < piece.heads; ++head) {
    for (int channel = 0; channel < head_size; channel += 4, from += 4) {
      const std::array quad{from[0] * to_bits, from[1] * to_bits, from[2] * to_bits, from[3] * to_bits};
      std::ranges::copy(quad, queries + channel * piece.heads + 4 * head);
    }
  }

  const int32_t* pages = step.pages(step.run_of(piece.row), op.store.group);
  const auto* chosen = reinterpret_cast<const int32_t*>(row_of(op.selection, piece.row));
  const int own_block = step.index_of(piece.row) / kBlockTokens;
  for (int at = 0; at < block_count; ++at) {
    const int rank = first_span * kPageBlocks + at;
    blocks[at] = block_of(op.store, pages, piece.kv_head, rank < piece.chosen ? chosen[rank] : own_block);
  }

  context_.kernels.sparse.attend({op.store.shape.type, head_size, piece.heads, queries, blocks,
                                  std::min(piece.keys, end_span * kPageTokens) - first_span * kPageTokens,
                                  partials + first_span * partial_floats(op), piece.head_stride});
}

void SparseAttention::finish(const Attention& op, const Piece& piece, int head, const float* partials) const {
  const int head_size = op.store.shape.head_size;
  context_.kernels.finish_attention(head_size, partials + head * piece.head_stride, piece.spans, partial_floats(op),
                                    row_of(op.out, piece.row) + (piece.kv_head * piece.heads + head) * head_size);
}

void SparseAttention::attend(const Attention& op) {
  const int pieces = op.queries.count * op.store.shape.heads;
  const int heads = group_size(op);
  const int threads = context_.pool.size();
  const size_t piece_floats = partial_floats(op) * most_spans(op) * heads;
  if (pieces % threads == 0 || pieces >= 4 * threads) {
    context_.pool.run(pieces, [&](int index, int thread) {
      const Piece piece = piece_at(op, index);
      float* partials = context_.thread_scratch[thread].take<float>(piece_floats);
      attend_spans(op, piece, 0, piece.spans, partials, thread);
      for (int head = 0; head < heads; ++head) finish(op, piece, head, partials);
    });
    return;
  }

  // There are too few pieces to keep every thread busy, so each is cut into shares of its spans.
  const int shares = std::min(most_spans(op), threads / std::gcd(pieces, threads));
  float* partials = partials_.take<float>(piece_floats * pieces);
  context_.pool.run(pieces * shares, [&](int task, int thread) {
    const Piece piece = piece_at(op, task / shares);
    const int first = piece.spans * (task % shares) / shares;
    const int end = piece.spans * (task % shares + 1) / shares;
    if (first < end) attend_spans(op, piece, first, end, partials + task / shares * piece_floats, thread);
  });
  context_.for_rows(pieces * heads, static_cast<int>(piece_floats / heads), [&](int entry) {
    finish(op, piece_at(op, entry / heads), entry % heads, partials + entry / heads * piece_floats);
  });
}

}  // namespace benthic::cpu
