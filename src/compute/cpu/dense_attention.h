#pragma once

#include <vector>

#include "compute/cpu/context.h"

namespace benthic::cpu {

// The pages and the attention of layers that read every key, or every key in a window.
class DenseAttention {
 public:
  explicit DenseAttention(Context& context) : context_(context) {}

  static size_t page_bytes(const KvShape& shape);
  void store(const Rows& keys, const Rows& values, const KvStore& store);
  void fill_random(const KvStore& store, std::span<const int32_t> pages, uint64_t seed);
  void attend(const Attention& op);

 private:
  // Consecutive tokens of one run, against one KV head.
  struct Piece {
    int first_row;
    int tokens;
    int kv_head;
    int first_span;
    int end_span;
    size_t partials = 0;  // where its spans' results start, if they are kept apart
    int folded = 0;       // its first share's spans, which have one result together

    int spans() const { return end_span - first_span; }
  };

  // Some of a piece's spans.
  struct Share {
    const Piece* piece;
    int first_span;
    int end_span;
    // For each span's results, as [span][row], or [row] in a piece's first share. If null, they go into the output.
    float* partials;
  };

  struct Claims;

  void cut_into_pieces(const Attention& op);
  void attend_share(const Attention& op, const Share& share, Relay& relay, int thread);
  void attend_shares(const Attention& op);
  void attend_spread(const Attention& op, std::span<Piece> pieces);
  void attend_in_rounds(const Attention& op);

  Context& context_;
  std::vector<Piece> pieces_;
  std::vector<Share> shares_;
  Scratch partials_;
};

}  // namespace benthic::cpu
