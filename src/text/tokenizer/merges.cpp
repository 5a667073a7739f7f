#include "text/tokenizer/merges.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "base/error.h"
#include "text/tokenizer/spelling.h"

namespace benthic {
namespace {

std::vector<Merge> merges_from_list(const Vocabulary& vocabulary, const Pieces& pieces, const AddedTokens& added) {
  const StringList& lines = vocabulary.merges.texts();
  std::vector<Merge> merges;
  merges.reserve(lines.size());
  std::string joined;
  for (uint32_t rank = 0; rank < lines.size(); ++rank) {
    const std::string_view line = lines[rank];
    const size_t space = line.find(' ', 1);
    if (space == std::string_view::npos) {
      fail(ErrorKind::malformed, "{}: merge {} (\"{}\") is not two tokens; get the file again", vocabulary.origin, rank,
           excerpt(line));
    }
    joined.clear();
    append_piece(joined, line.substr(0, space), vocabulary.scheme, TokenType::normal);
    const size_t cut = joined.size();
    append_piece(joined, line.substr(space + 1), vocabulary.scheme, TokenType::normal);

    const std::string_view piece = joined;
    const Merge merge{pieces.find(piece.substr(0, cut)), pieces.find(piece.substr(cut)), pieces.find(piece), rank};
    if (merge.left == no_token || merge.right == no_token) continue;  // it could never apply
    if (merge.result != no_token) {
      merges.push_back(merge);
    } else if (!added.find(piece)) {
      fail(ErrorKind::malformed,
           "{}: merge {} (\"{}\") gives a token that is not in the vocabulary; get the file again", vocabulary.origin,
           rank, excerpt(line));
    }
  }
  return merges;
}

// Higher scores get lower ranks, and equal scores equal ones.
uint32_t rank_of_score(float score) {
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);  // adding zero turns -0 into 0
  return (bits >> 31) != 0 ? bits : 0x7FFFFFFF - bits;
}

// SentencePiece joins any two neighbours whose bytes together are a token.
std::vector<Merge> merges_from_scores(const Vocabulary& vocabulary, const Pieces& pieces) {
  constexpr size_t longest_piece = 2048;  // SentencePiece's own limit of 512 characters; the work is quadratic in it
  std::vector<Merge> merges;
  for (Token token = 0; token < std::ssize(vocabulary.scores); ++token) {
    const std::string_view piece = pieces.list()[token];
    if (piece.size() > longest_piece || pieces.find(piece) != token) continue;
    for (size_t cut = 1; cut < piece.size(); ++cut) {
      const Token left = pieces.find(piece.substr(0, cut));
      const Token right = left == no_token ? no_token : pieces.find(piece.substr(cut));
      if (right != no_token) merges.push_back({left, right, token, rank_of_score(vocabulary.scores[token])});
    }
  }
  return merges;
}

}  // namespace

Merges::Merges(const Vocabulary& vocabulary, const Pieces& pieces, const AddedTokens& added) {
  const bool scored = vocabulary.scheme == TokenScheme::sentencepiece && vocabulary.merges.texts().empty();
  const std::vector<Merge> merges =
      scored ? merges_from_scores(vocabulary, pieces) : merges_from_list(vocabulary, pieces, added);
  slots_.resize(2 * merges.size() + 1);
  for (const Merge& merge : merges) {
    slots_[slot_of(merge.left, merge.right)] = merge;
    joints_.set(joint_of(pieces.list()[merge.left].back(), pieces.list()[merge.right].front()));
  }
}

size_t Merges::slot_of(Token left, Token right) const {
  const uint64_t hash = mix_bits(static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right));
  size_t index = ((hash >> 32) * slots_.size()) >> 32;
  while (slots_[index].result != no_token && (slots_[index].left != left || slots_[index].right != right)) {
    if (++index == slots_.size()) index = 0;
  }
  return index;
}

void WordMerger::consider(uint32_t index) {
  Symbol& symbol = symbols_[index];
  symbol.result = no_token;
  if (symbol.next == none) return;
  const Merge& merge = merges_.find(symbol.token, symbols_[symbol.next].token);
  if (merge.result == no_token) return;
  symbol.result = merge.result;
  symbol.rank = merge.rank;
  queue_.push_back(uint64_t{merge.rank} << 32 | index);
  std::ranges::push_heap(queue_, std::greater());
}

void WordMerger::finish(Encoding& out) {
  if (symbols_.empty()) return;
  for (uint32_t index = 1; index < symbols_.size(); ++index) {
    symbols_[index].previous = index - 1;
    symbols_[index - 1].next = index;
    consider(index - 1);
  }

  while (!queue_.empty()) {
    std::ranges::pop_heap(queue_, std::greater());
    const auto rank = static_cast<uint32_t>(queue_.back() >> 32);
    const auto index = static_cast<uint32_t>(queue_.back());
    queue_.pop_back();
    Symbol& symbol = symbols_[index];
    // A neighbour may have merged since this entry was queued.
    if (symbol.result == no_token || symbol.rank != rank) continue;

    Symbol& absorbed = symbols_[symbol.next];
    absorbed.result = no_token;
    symbol.token = symbol.result;
    symbol.next = absorbed.next;
    if (symbol.next != none) symbols_[symbol.next].previous = index;
    consider(index);
    if (symbol.previous != none) consider(symbol.previous);
  }

  for (uint32_t index = 0; index != none; index = symbols_[index].next) {
    out.tokens.push_back(symbols_[index].token);
    out.offsets.push_back(symbols_[index].offset);
  }
  symbols_.clear();
}

}  // namespace benthic
