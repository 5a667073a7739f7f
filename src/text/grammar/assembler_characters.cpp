// The part of Assembler that turns a set of characters into the bytes of UTF-8 and of JSON's escapes.

#include <algorithm>
#include <utility>

#include "text/grammar/assembler.h"

namespace benthic::grammar {

// Some bits of a code point, highest first, which are written as one byte.
struct Assembler::Digit {
  int bits = 0;
  int offset = 0;  // is added to their value
  bool hex = false;
};

namespace {

// A set with more ranges, such as \p{L}, takes hundreds of instructions, so its uses share a rule.
constexpr size_t max_inline_ranges = 16;

void add_edge(std::vector<ByteEdge>& edges, int byte, Address next) {
  if (!edges.empty() && edges.back().next == next && edges.back().last + 1 == byte) {
    ++edges.back().last;
  } else {
    edges.push_back({static_cast<uint8_t>(byte), static_cast<uint8_t>(byte), next});
  }
}

}  // namespace

const CharacterSet& Assembler::unescaped() {
  static const CharacterSet characters = ~(CharacterSet(0, 0x1F) | CharacterSet::of("\"\\"));
  return characters;
}

Address Assembler::character(const CharacterSet& characters, Spelling spelling, Address next) {
  if (characters.ranges().size() <= max_inline_ranges) return spell(characters, spelling, next);
  const auto [rule, is_new] = character_rules_.try_emplace({characters, spelling}, network_.rules.size());
  if (is_new) network_.rules.push_back(spell(characters, spelling, Network::finish));
  return add({Operation::call, rule->second, 0, next});
}

Address Assembler::spell(const CharacterSet& characters, Spelling spelling, Address next) {
  static const CharacterSet beyond_ascii(0x80, CharacterSet::highest);
  // Only a string that may hold anything has escapes for plain ASCII, which no writer of JSON needs.
  static const CharacterSet escapable = ~CharacterSet(' ', '~') | CharacterSet::of("\"\\/");
  const bool quoted = spelling == Spelling::quoted;
  Edges edges;
  const CharacterSet direct = quoted ? characters & unescaped() : characters;
  for (const auto& [first, last] : direct.ranges()) {
    if (first >= 0x80) break;
    edges.push_back({static_cast<uint8_t>(first), static_cast<uint8_t>(std::min<char32_t>(last, 0x7F)), next});
  }
  if (const CharacterSet wide = characters & beyond_ascii; !wide.empty()) {
    const Edges& more = multibyte_edges(wide, next);
    edges.insert(edges.end(), more.begin(), more.end());
  }
  if (quoted) {
    const CharacterSet escaped = characters == CharacterSet::everything() ? characters : characters & escapable;
    if (!escaped.empty()) edges.push_back({'\\', '\\', escape(escaped, next)});
  }
  return bytes(edges);
}

const Assembler::Edges& Assembler::multibyte_edges(const CharacterSet& characters, Address next) {
  static constexpr Digit two[] = {{5, 0xC0}, {6, 0x80}};
  static constexpr Digit three[] = {{4, 0xE0}, {6, 0x80}, {6, 0x80}};
  static constexpr Digit four[] = {{3, 0xF0}, {6, 0x80}, {6, 0x80}, {6, 0x80}};
  const auto [entry, is_new] = multibyte_edges_.try_emplace({next, characters});
  if (is_new) {
    add_digit(characters & CharacterSet(0x80, 0x7FF), 0, two, next, entry->second);
    add_digit(characters & CharacterSet(0x800, 0xFFFF), 0, three, next, entry->second);
    add_digit(characters & CharacterSet(0x10000, CharacterSet::highest), 0, four, next, entry->second);
  }
  return entry->second;
}

// What follows the backslash.
Address Assembler::escape(const CharacterSet& characters, Address next) {
  static constexpr std::string_view meanings = "\"/\\\b\f\n\r\t";
  static constexpr std::string_view letters = "\"/\\bfnrt";
  static constexpr Digit hex{4, 0, true};
  static constexpr Digit unit[] = {hex, hex, hex, hex};
  static constexpr Digit surrogates[] = {{0, 0xD, true}, {2, 0x8, true}, hex, hex, {0, '\\'}, {0, 'u'},
                                         {0, 0xD, true}, {2, 0xC, true}, hex, hex};
  const auto [entry, is_new] = escapes_.try_emplace({next, characters});
  if (!is_new) return entry->second;
  Edges numbers;
  add_digit(characters, 0, unit, next, numbers);
  add_digit(characters, 0x10000, surrogates, next, numbers);
  Edges edges{{'u', 'u', bytes(numbers)}};
  for (size_t at = 0; at < letters.size(); ++at) {
    if (characters.contains(meanings[at])) add_edge(edges, letters[at], next);
  }
  return entry->second = bytes(edges);
}

// Adds edges for the first of the digits, which together tell how far a character lies above `base`.
void Assembler::add_digit(const CharacterSet& characters, char32_t base, std::span<const Digit> digits, Address next,
                          Edges& edges) {
  const Digit& digit = digits.front();
  const std::span<const Digit> later = digits.subspan(1);
  char32_t step = 1;
  for (const Digit& other : later) step <<= other.bits;
  const auto read_later = [&](char32_t first) {
    Edges inner;
    add_digit(characters, first, later, next, inner);
    return bytes(inner);
  };
  const auto read_any_later = [&](char32_t first) {
    if (later.empty()) return next;
    const auto [entry, is_new] = any_digits_.try_emplace({next, later.data()});
    if (is_new) entry->second = read_later(first);
    return entry->second;
  };
  Edges capitals;
  for (int value = 0; value < 1 << digit.bits; ++value) {
    const char32_t first = base + value * step;
    const auto coverage = characters.coverage(first, first + step - 1);
    if (coverage == CharacterSet::Coverage::none) continue;
    const Address rest = coverage == CharacterSet::Coverage::all ? read_any_later(first) : read_later(first);
    const int written = digit.offset + value;
    add_edge(edges, digit.hex ? "0123456789abcdef"[written] : written, rest);
    if (digit.hex && written >= 10) add_edge(capitals, 'A' + written - 10, rest);
  }
  edges.insert(edges.end(), capitals.begin(), capitals.end());
}

}  // namespace benthic::grammar
