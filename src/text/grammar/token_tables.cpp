#include "text/grammar/token_tables.h"

#include <algorithm>
#include <array>

#include "text/grammar/token_index.h"
#include "text/utf8.h"

namespace benthic {

TokenIndex::TokenIndex(const Tokenizer& tokenizer) : tables_(std::make_shared<const grammar::TokenTables>(tokenizer)) {}

namespace grammar {
namespace {

constexpr size_t max_slices = 16;

// Most comparisons are settled by the first eight bytes, without a visit to the text.
struct SortKey {
  uint64_t start = 0;
  Token token = 0;
};

uint64_t first_eight(std::string_view bytes) {
  uint64_t packed = 0;
  for (size_t at = 0; at < 8; ++at) packed = packed << 8 | (at < bytes.size() ? static_cast<uint8_t>(bytes[at]) : 0);
  return packed;
}

class CharacterCounter {
 public:
  explicit CharacterCounter(const CharacterSet& characters) : characters_(characters) {
    for (char32_t character = 0; character < ascii_.size(); ++character)
      ascii_[character] = characters.contains(character);
  }

  // 0 unless the bytes are whole characters of the set.
  size_t operator()(std::string_view bytes) const {
    size_t count = 0;
    for (size_t at = 0; at < bytes.size(); ++count) {
      if (const auto byte = static_cast<uint8_t>(bytes[at]); byte < ascii_.size()) {
        if (!ascii_[byte]) return 0;
        ++at;
      } else {
        const Character character = first_character(bytes.substr(at));
        if (character.length == 1 || !characters_.contains(character.code_point)) return 0;
        at += character.length;
      }
    }
    return count;
  }

 private:
  const CharacterSet& characters_;
  std::array<bool, 128> ascii_{};
};

}  // namespace

// A branch's children lie side by side, so that a walk which refuses most of them reads little memory.
TokenTrie::TokenTrie(std::span<const Piece> pieces) : branches_(1) {
  struct Job {
    size_t branch;
    size_t depth;
    std::span<const Piece> below;
  };
  for (std::vector<Job> jobs{{0, 0, pieces}}; !jobs.empty();) {
    auto [branch, depth, below] = jobs.back();
    jobs.pop_back();
    const size_t first_child = branches_.size();
    while (!below.empty()) {
      const char byte = below[0].bytes[depth];
      size_t count = 1;
      while (count < below.size() && below[count].bytes[depth] == byte) ++count;
      const size_t ending = below[0].bytes.size() == depth + 1 ? 1 : 0;
      if (count > ending) jobs.push_back({branches_.size(), depth + 1, below.subspan(ending, count - ending)});
      branches_.push_back({.token = ending == 1 ? below[0].token : no_token, .byte = static_cast<uint8_t>(byte)});
      below = below.subspan(count);
    }
    branches_[branch].first_child = static_cast<uint32_t>(first_child);
    branches_[branch].child_count = static_cast<uint16_t>(branches_.size() - first_child);
  }
}

TokenTables::TokenTables(Tokenizer tokenizer)
    : tokenizer_(std::move(tokenizer)), text_tokens_(divide_up<size_t>(tokenizer_.size(), 64)) {
  std::vector<SortKey> keys;
  keys.reserve(size());
  size_t total = 0;
  for (Token token = 0; static_cast<size_t>(token) < size(); ++token) {
    const std::string_view text = text_of(token);
    if (text.empty()) continue;
    keys.push_back({first_eight(text), token});
    set_bit(text_tokens_, token);
    total += text.size();
    longest_ = std::max(longest_, text.size());
  }
  std::ranges::sort(keys, [&](const SortKey& left, const SortKey& right) {
    if (left.start != right.start) return left.start < right.start;
    return std::pair(tokenizer_.piece(left.token), left.token) < std::pair(tokenizer_.piece(right.token), right.token);
  });

  bytes_.reserve(total);  // so that the pieces' views stay valid
  pieces_.reserve(keys.size());
  for (const SortKey& key : keys) {
    const std::string_view text = tokenizer_.piece(key.token);
    if (!pieces_.empty() && pieces_.back().bytes == text) {
      twins_.emplace_back(key.token, pieces_.back().token);
    } else {
      bytes_ += text;
      pieces_.push_back({std::string_view(bytes_).substr(bytes_.size() - text.size()), key.token});
    }
  }
  trie_ = TokenTrie(pieces_);
}

std::string_view TokenTables::text_of(Token token) const {
  return tokenizer_.is_control(token) ? std::string_view() : tokenizer_.piece(token);
}

std::shared_ptr<const Slice> TokenTables::slice(const CharacterSet& characters) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(slices_, characters, &Slice::characters);
  if (found != slices_.end()) {
    std::rotate(found, found + 1, slices_.end());
  } else {
    if (slices_.size() == max_slices) slices_.erase(slices_.begin());
    slices_.push_back(std::make_shared<const Slice>(make_slice(characters)));
  }
  return slices_.back();
}

Slice TokenTables::make_slice(const CharacterSet& characters) const {
  const Mask none(text_tokens_.size());
  Slice slice{.characters = characters, .inside = none, .up_to_length = std::vector(Slice::short_length + 1, none)};
  const CharacterCounter count(characters);
  std::vector<Piece> rest;
  for (const Piece& piece : pieces_) {
    const size_t length = count(piece.bytes);
    if (length == 0) {
      rest.push_back(piece);
      continue;
    }
    set_bit(slice.inside, piece.token);
    if (length <= Slice::short_length) {
      set_bit(slice.up_to_length[length], piece.token);
    } else {
      slice.long_tokens.push_back({piece.token, length});
    }
  }
  for (size_t length = 1; length <= Slice::short_length; ++length) {
    for (size_t word = 0; word < none.size(); ++word)
      slice.up_to_length[length][word] |= slice.up_to_length[length - 1][word];
  }
  slice.rest = TokenTrie(rest);
  return slice;
}

}  // namespace grammar
}  // namespace benthic
