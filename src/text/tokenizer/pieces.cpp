#include "text/tokenizer/pieces.h"

#include <functional>

#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/spelling.h"

namespace benthic {
namespace {

uint64_t hash_of(std::string_view piece) { return std::hash<std::string_view>()(piece); }

}  // namespace

Pieces::Pieces(const Vocabulary& vocabulary)
    : slots_(2 * vocabulary.types.size() + 1), findable_(vocabulary.types.size()) {
  const StringList& spellings = vocabulary.spellings.texts();
  size_t characters = 0;
  for (const std::string_view spelling : spellings) characters += spelling.size();
  list_.reserve(spellings.size(), characters);

  byte_tokens_.fill(no_token);
  std::string piece;
  for (size_t index = 0; index < spellings.size(); ++index) {
    const auto token = static_cast<Token>(index);
    const TokenType type = vocabulary.types[index];
    piece.clear();
    append_piece(piece, spellings[index], vocabulary.scheme, type);
    list_.push_back(piece);
    if (piece.empty() || is_reserved(piece, type)) continue;
    if (type == TokenType::byte) {
      if (piece.size() == 1) byte_tokens_[static_cast<uint8_t>(piece[0])] = token;
      continue;
    }
    const uint64_t hash = hash_of(piece);
    Slot& slot = slots_[slot_of(piece, hash)];
    // Merges name normal tokens, so one of those wins over an added token with the same bytes.
    if (slot.token != no_token) {
      if (type != TokenType::normal || vocabulary.types[slot.token] == TokenType::normal) continue;
      findable_[slot.token] = false;
    }
    slot = {token, static_cast<uint8_t>(hash)};
    findable_[token] = true;
  }

  for (size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
    if (byte_tokens_[byte] == no_token) byte_tokens_[byte] = find(std::string(1, static_cast<char>(byte)));
  }
}

Token Pieces::find(std::string_view piece) const { return slots_[slot_of(piece, hash_of(piece))].token; }

size_t Pieces::slot_of(std::string_view piece, uint64_t hash) const {
  const auto tag = static_cast<uint8_t>(hash);
  size_t index = ((hash >> 32) * slots_.size()) >> 32;
  while (slots_[index].token != no_token && (slots_[index].tag != tag || list_[slots_[index].token] != piece)) {
    if (++index == slots_.size()) index = 0;
  }
  return index;
}

}  // namespace benthic
