#pragma once

#include <string>
#include <string_view>

#include "text/tokenizer/vocabulary.h"

namespace benthic {

// SentencePiece's sign for a space, U+2581.
constexpr std::string_view space_sign = "\xE2\x96\x81";

// Appends the bytes that a token's spelling stands for. A byte-level vocabulary spells each byte as one visible
// character, and SentencePiece spells a space as its sign; both spell added tokens as they are.
void append_piece(std::string& out, std::string_view spelling, TokenScheme scheme, TokenType type);

// How a byte-level vocabulary spells a normal token.
std::string spell_bytes(std::string_view bytes);

// The value of a spelling such as <0x0A>.
std::optional<char> parse_byte_token(std::string_view spelling);

}  // namespace benthic
