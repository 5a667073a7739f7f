#include "text/tokenizer/spelling.h"

#include <array>
#include <charconv>

#include "text/utf8.h"

namespace benthic {
namespace {

// Visible Latin-1 characters spell their own byte. The other 68 bytes take U+0100 and up, in order.
constexpr std::array<char32_t, 256> character_of_byte = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = visible ? byte : spare++;
  }
  return characters;
}();

// Covers every character of one or two bytes; -1 where it spells no byte.
constexpr std::array<int16_t, 0x800> byte_of_character = [] {
  std::array<int16_t, 0x800> bytes{};
  bytes.fill(-1);
  for (int16_t byte = 0; byte < 256; ++byte) bytes[character_of_byte[byte]] = byte;
  return bytes;
}();

bool append_spelt_bytes(std::string& out, std::string_view spelling) {
  for (size_t index = 0; index < spelling.size(); ++index) {
    unsigned character = static_cast<uint8_t>(spelling[index]);
    if (character >= 0x80) {
      if ((character & 0xE0) != 0xC0 || ++index == spelling.size()) return false;
      character = (character & 0x1F) << 6 | (spelling[index] & 0x3F);
    }
    if (byte_of_character[character] < 0) return false;
    out += static_cast<char>(byte_of_character[character]);
  }
  return true;
}

void append_with_spaces(std::string& out, std::string_view spelling) {
  for (size_t sign = spelling.find(space_sign); sign != std::string_view::npos; sign = spelling.find(space_sign)) {
    out += spelling.substr(0, sign);
    out += ' ';
    spelling.remove_prefix(sign + space_sign.size());
  }
  out += spelling;
}

}  // namespace

void append_piece(std::string& out, std::string_view spelling, TokenScheme scheme, TokenType type) {
  if (type == TokenType::unused) return;
  if (const std::optional<char> byte = type == TokenType::byte ? parse_byte_token(spelling) : std::nullopt) {
    out += *byte;
    return;
  }
  if (scheme == TokenScheme::sentencepiece && type != TokenType::control) {
    append_with_spaces(out, spelling);
    return;
  }
  const size_t start = out.size();
  if (type == TokenType::normal && append_spelt_bytes(out, spelling)) return;
  out.resize(start);
  out += spelling;
}

std::string spell_bytes(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) append_utf8(spelling, character_of_byte[static_cast<uint8_t>(byte)]);
  return spelling;
}

std::optional<char> parse_byte_token(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace benthic
