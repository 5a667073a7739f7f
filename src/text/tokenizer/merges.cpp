#include "text/tokenizer/merges.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "base/error.h"
#include "text/tokenizer/spelling.h"

namespace benthic {
namespace {

// Higher scores get lower ranks, and equal scores equal ones.
uint32_t rank_of_score(float score) {
  const auto bits = std::bit_cast<uint32_t>(score + 0.0F);  // adding zero turns -0 into 0
  return (bits >> 31) != 0 ? bits : 0x7FFFFFFF - bits;
}

}  // namespace

Merges::Merges(const Vocabulary& vocabulary, const Pieces& pieces, const AddedTokens& added)
    : pieces_(pieces), ranks_(vocabulary.types.size(), none) {
  if (vocabulary.merges.texts().empty()) {
    std::ranges::transform(vocabulary.scores, ranks_.begin(), rank_of_score);
  } else {
    read_list(vocabulary, added);
  }
}

void Merges::read_list(const Vocabulary& vocabulary, const AddedTokens& added) {
  const StringList& lines = vocabulary.merges.texts();
  listed_.resize(lines.size());
  std::string bytes;
  Token result = no_token;
  for (uint32_t rank = 0; rank < lines.size(); ++rank) {
    const std::string_view line = lines[rank];
    const auto refuse = [&](std::string_view problem) {
      fail(ErrorKind::malformed, "{}: merge {} (\"{}\") {}; get the file again", vocabulary.origin, rank, excerpt(line),
           problem);
    };
    const size_t space = line.find(' ', 1);
    if (space == std::string_view::npos) refuse("is not two tokens");
    bytes.clear();
    append_piece(bytes, line.substr(0, space), vocabulary.scheme, TokenType::normal);
    const auto cut = static_cast<uint32_t>(bytes.size());
    append_piece(bytes, line.substr(space + 1), vocabulary.scheme, TokenType::normal);

    const std::string_view joined = bytes;
    // Lists mostly follow the order of the tokens, which saves the search.
    if (!pieces_.is(result, joined)) result = pieces_.is(result + 1, joined) ? result + 1 : pieces_.find(joined);
    if (result != no_token) {
      // Of a merge that is listed again, the last counts. Dropping the first keeps the chain short.
      uint32_t* link = &ranks_[result];
      while (*link != none && listed_[*link].cut != cut) link = &listed_[*link].earlier;
      if (*link != none) *link = listed_[*link].earlier;
      listed_[rank] = {cut, std::exchange(ranks_[result], rank)};
      continue;
    }
    const bool can_apply =
        pieces_.find(joined.substr(0, cut)) != no_token && pieces_.find(joined.substr(cut)) != no_token;
    if (can_apply && !added.find(joined)) refuse("gives a token that is not in the vocabulary");
  }
}

Merge Merges::find(std::string_view joined, size_t cut) const {
  const Token result = pieces_.find(joined);
  if (result == no_token) return {};
  uint32_t rank = ranks_[result];
  while (!listed_.empty() && rank != none && listed_[rank].cut != cut) rank = listed_[rank].earlier;
  return rank == none ? Merge{} : Merge{result, rank};
}

void WordMerger::add(Token token, std::string_view piece, size_t offset) {
  const auto begin = static_cast<uint32_t>(bytes_.size());
  for (const char byte : piece) bytes_ += byte;
  symbols_.push_back({token, static_cast<uint32_t>(offset), begin, static_cast<uint32_t>(bytes_.size())});
}

void WordMerger::consider(uint32_t index) {
  Symbol& symbol = symbols_[index];
  symbol.result = no_token;
  if (symbol.next == none) return;
  const std::string_view joined(&bytes_[symbol.begin], symbols_[symbol.next].end - symbol.begin);
  const Merge merge = merges_.find(joined, symbol.end - symbol.begin);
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
    symbol.end = absorbed.end;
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
  bytes_.clear();
}

}  // namespace benthic
