#include "compute/cpu/dense_attention.h"

#include <atomic>
#include <cstring>
#include <optional>
#include <utility>

namespace benthic::cpu {
namespace {

// Queries that share a pass over the keys, unless one token has more.
constexpr int kPieceRows = 48;
// The most that spans' results take while they are kept apart, unless one piece has more.
constexpr size_t kRoundBytes = size_t{16} << 20;

// A share has its queries to prepare, so it takes two spans where there are enough to go round.
size_t least_share(size_t spans, size_t threads) { return spans >= 3 * threads ? 2 : 1; }

int first_key(const Attention& op, int index) { return op.window == 0 ? 0 : std::max(0, index + 1 - op.window); }

int end_key(const Attention& op, int index) { return op.all_keys == 0 ? index + 1 : op.all_keys; }

// One query head of one token, where a piece's rows count through the heads of each token in turn.
float* head_of(const Rows& rows, const Attention& op, int first_row, int kv_head, int row) {
  const int group = group_size(op);
  return row_of(rows, first_row + row / group) + (kv_head * group + row % group) * op.store.shape.head_size;
}

std::byte* head_in_page(const KvStore& store, int32_t page, int head) {
  return page_of(store, page) + head * kv_head_bytes(store.shape.type, store.shape.head_size);
}

}  // namespace

size_t DenseAttention::page_bytes(const KvShape& shape) {
  return shape.heads * kv_head_bytes(shape.type, shape.head_size);
}

void DenseAttention::store(const Rows& keys, const Rows& values, const KvStore& store) {
  const Step& step = context_.step;
  const KvShape& shape = store.shape;
  // Head by head, so that neighbouring tokens, which share cache lines, fall to one thread.
  context_.for_rows(shape.heads * keys.count, 8 * shape.head_size, [&](int entry) {
    const int head = entry / keys.count;
    const int row = entry % keys.count;
    const int index = step.index_of(row);
    const int32_t page = step.pages(step.run_of(row), store.group)[index / kPageTokens];
    context_.kernels.store_kv(shape.type, shape.head_size, row_of(keys, row) + head * shape.head_size,
                              row_of(values, row) + head * shape.head_size, index % kPageTokens,
                              head_in_page(store, page, head));
  });
}

void DenseAttention::fill_random(const KvStore& store, std::span<const int32_t> pages, uint64_t seed) {
  if (pages.empty()) return;
  // Dense attention takes the same time whatever the keys are, so one head's contents serve for all.
  const KvShape& shape = store.shape;
  std::vector<float> values(2 * shape.head_size);
  std::vector<std::byte> head(kv_head_bytes(shape.type, shape.head_size));
  for (int place = 0; place < kPageTokens; ++place) {
    for (float& value : values) value = static_cast<float>(mix_bits(++seed) >> 40) * 0x1p-23F - 1;
    context_.kernels.store_kv(shape.type, shape.head_size, values.data(), &values[shape.head_size], place, head.data());
  }
  context_.for_rows(static_cast<int>(pages.size()) * shape.heads, static_cast<int>(head.size()), [&](int entry) {
    std::memcpy(head_in_page(store, pages[entry / shape.heads], entry % shape.heads), head.data(), head.size());
  });
}

void DenseAttention::cut_into_pieces(const Attention& op) {
  const int piece_tokens = std::max(1, kPieceRows / group_size(op));
  pieces_.clear();
  for (const Step::Sequence& run : context_.step.runs()) {
    for (int head = 0; head < op.store.shape.heads; ++head) {
      // The longest first, so that the threads end together.
      for (int end = run.count; end > 0; end -= piece_tokens) {
        const int first = std::max(0, end - piece_tokens);
        pieces_.push_back({run.first_row + first, end - first, head, first_key(op, run.start + first) / kPageTokens,
                           divide_up(end_key(op, run.start + end - 1), kPageTokens)});
      }
    }
  }
}

// A thread claims its next share one span early, so that memory stays busy between the two.
struct DenseAttention::Claims : Relay {
  Claims(const DenseAttention& attention, const Attention& operation, std::atomic<size_t>& counter)
      : Relay{[](Relay& relay) { return static_cast<Claims&>(relay).claim_early(); }, false},
        owner(attention),
        op(operation),
        claimed(counter) {}

  const Share* claim() {
    const size_t index = claimed++;
    return index < owner.shares_.size() ? &owner.shares_[index] : nullptr;
  }

  const std::byte* claim_early() {
    // The last shares are left to whoever is free, or a thread that has not started yet would find none.
    requested = false;
    if (claimed + owner.context_.pool.size() > owner.shares_.size()) return nullptr;
    const Share* share = early.emplace(claim());
    const Step& step = owner.context_.step;
    requested = share != nullptr &&
                end_key(op, step.index_of(share->piece->first_row)) >= (share->first_span + 1) * kPageTokens;
    if (!requested) return nullptr;
    const int32_t* pages = step.pages(step.run_of(share->piece->first_row), op.store.group);
    return head_in_page(op.store, pages[share->first_span], share->piece->kv_head);
  }

  const Share* next() { return early ? *std::exchange(early, std::nullopt) : claim(); }

  const DenseAttention& owner;
  const Attention& op;
  std::atomic<size_t>& claimed;
  std::optional<const Share*> early;
};

void DenseAttention::attend_shares(const Attention& op) {
  std::atomic<size_t> claimed = 0;
  context_.pool.run(std::min<int>(context_.pool.size(), shares_.size()), [&](int /*task*/, int thread) {
    Claims claims(*this, op, claimed);
    while (const Share* share = claims.next()) attend_share(op, *share, claims, thread);
  });
}

void DenseAttention::attend_share(const Attention& op, const Share& share, Relay& relay, int thread) {
  const Piece& piece = *share.piece;
  float* partials = share.partials;
  const KernelTable& kernels = context_.kernels;
  const Step& step = context_.step;
  const KvType type = op.store.shape.type;
  const int head_size = op.store.shape.head_size;
  const int group = group_size(op);
  const int count = piece.tokens * group;
  const size_t stride = head_size + kPartialExtra;
  const bool is_whole = partials == nullptr;
  const bool folds = share.first_span == piece.first_span;

  // One more cache line keeps the queries out of each other's cache sets.
  const size_t query_stride = query_floats(type, head_size) + 16;
  auto* queries = reinterpret_cast<float*>(
      context_.thread_scratch[thread].take(count * ((query_stride + stride) * sizeof(float) + sizeof(QueryRow))));
  auto* rows = reinterpret_cast<QueryRow*>(queries + count * (query_stride + stride));
  if (is_whole) partials = queries + count * query_stride;
  for (int row = 0; row < count; ++row) {
    const int index = step.index_of(piece.first_row) + row / group;
    float* query = queries + row * query_stride;
    kernels.prepare_query(type, head_size, head_of(op.queries, op, piece.first_row, piece.kv_head, row), op.scale,
                          query);
    rows[row] = {query, first_key(op, index), end_key(op, index), partials + row * stride};
    if (!folds) continue;
    std::fill_n(rows[row].partial, stride, 0.0F);
    rows[row].partial[head_size] = kNoScore;
  }

  kernels.attend({type, head_size, head_in_page(op.store, 0, piece.kv_head), op.store.page_bytes,
                  step.pages(step.run_of(piece.first_row), op.store.group), share.first_span, share.end_span, rows,
                  count, folds ? 0 : count * stride, &relay});
  for (int row = 0; is_whole && row < count; ++row) {
    kernels.finish_attention(head_size, rows[row].partial, 1, 0,
                             head_of(op.out, op, piece.first_row, piece.kv_head, row));
  }
}

// Spreads the spans of a few pieces over the threads, and then folds them in the same order as ever.
void DenseAttention::attend_spread(const Attention& op, std::span<Piece> pieces) {
  const int head_size = op.store.shape.head_size;
  const int group = group_size(op);
  const size_t stride = head_size + kPartialExtra;
  size_t floats = 0;
  size_t spans_left = 0;
  int most_rows = 0;
  for (Piece& piece : pieces) {
    piece.partials = floats;
    floats += stride * piece.spans() * piece.tokens * group;
    spans_left += piece.spans();
    most_rows = std::max(most_rows, piece.tokens * group);
  }
  const int merge_cost = static_cast<int>(floats / pieces.size() / most_rows);
  const size_t least = least_share(spans_left, context_.pool.size());
  float* partials = partials_.take<float>(floats);
  shares_.clear();
  for (Piece& piece : pieces) {
    for (int span = piece.first_span; span < piece.end_span; span = shares_.back().end_span) {
      const int spans = std::min<int>(context_.next_share(spans_left, least), piece.end_span - span);
      if (span == piece.first_span) piece.folded = spans;
      const int place = std::max(span - piece.first_span - piece.folded + 1, 0);
      float* first = partials + piece.partials + stride * place * piece.tokens * group;
      shares_.push_back({&piece, span, span + spans, first});
      spans_left -= spans;
    }
  }

  attend_shares(op);
  context_.for_rows(static_cast<int>(pieces.size()) * most_rows, merge_cost, [&](int entry) {
    const Piece& piece = pieces[entry / most_rows];
    const int row = entry % most_rows;
    if (row >= piece.tokens * group) return;
    context_.kernels.finish_attention(head_size, partials + piece.partials + row * stride,
                                      piece.spans() - piece.folded + 1, stride * piece.tokens * group,
                                      head_of(op.out, op, piece.first_row, piece.kv_head, row));
  });
}

// With many threads a whole prompt's pieces are spread, and their results would grow with the depth.
void DenseAttention::attend_in_rounds(const Attention& op) {
  const size_t token_bytes = sizeof(float) * (op.store.shape.head_size + kPartialExtra) * group_size(op);
  for (std::span<Piece> left = pieces_; !left.empty();) {
    size_t count = 0;
    for (size_t bytes = 0; count < left.size(); ++count) {
      bytes += token_bytes * left[count].tokens * left[count].spans();
      if (count > 0 && bytes > kRoundBytes) break;
    }
    attend_spread(op, left.first(count));
    left = left.subspan(count);
  }
}

void DenseAttention::attend(const Attention& op) {
  cut_into_pieces(op);
  size_t all_spans = 0;
  size_t longest = 0;
  for (const Piece& piece : pieces_) {
    all_spans += piece.spans();
    longest = std::max<size_t>(longest, piece.spans());
  }
  // Whole pieces are cheaper, unless one of them is so much of the work that threads would wait for it.
  const size_t threads = context_.pool.size();
  if (threads > 1 && longest > least_share(all_spans, threads) && 4 * threads * longest > all_spans)
    return attend_in_rounds(op);
  shares_.clear();
  for (const Piece& piece : pieces_) shares_.push_back({&piece, piece.first_span, piece.end_span, nullptr});
  attend_shares(op);
}

}  // namespace benthic::cpu
