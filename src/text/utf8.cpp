#include "text/utf8.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace benthic {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct Sequence {
  enum class State { whole, unfinished, invalid };
  State state;
  size_t length;  // of the character, or of the longest start of one; at least 1
};

// Follows the Unicode standard's table of well-formed byte sequences.
Sequence first_sequence(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return {Sequence::State::whole, 1};
  if (lead < 0xC2 || lead > 0xF4) return {Sequence::State::invalid, 1};
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (size_t index = 1; index < length; ++index) {
    if (index == bytes.size()) return {Sequence::State::unfinished, index};
    const auto byte = static_cast<uint8_t>(bytes[index]);
    if (byte < lowest || byte > highest) return {Sequence::State::invalid, index};
    lowest = 0x80;
    highest = 0xBF;
  }
  return {Sequence::State::whole, length};
}

bool starts_with_eight_ascii(std::string_view bytes) {
  uint64_t word = 0;
  if (bytes.size() < sizeof word) return false;
  std::memcpy(&word, bytes.data(), sizeof word);
  return (word & 0x8080808080808080ULL) == 0;
}

}  // namespace

size_t valid_utf8_prefix(std::string_view bytes) {
  std::string_view rest = bytes;
  while (!rest.empty()) {
    if (starts_with_eight_ascii(rest)) {
      rest.remove_prefix(8);
      continue;
    }
    const Sequence sequence = first_sequence(rest);
    if (sequence.state != Sequence::State::whole) break;
    rest.remove_prefix(sequence.length);
  }
  return bytes.size() - rest.size();
}

std::string repair_utf8(std::string_view bytes) {
  Utf8Stream stream;
  std::string text = stream.push(bytes);
  text += stream.finish();
  return text;
}

Character first_character(std::string_view text) {
  const Sequence sequence = first_sequence(text);
  if (sequence.state != Sequence::State::whole) return {0xFFFD, 1};
  char32_t code_point = static_cast<uint8_t>(text[0]) & (0xFF >> sequence.length);
  for (const char follower : text.substr(1, sequence.length - 1)) code_point = code_point << 6 | (follower & 0x3F);
  return {code_point, sequence.length};
}

Character last_character(std::string_view text) {
  size_t length = 1;
  while (length < 4 && length < text.size() && (text[text.size() - length] & 0xC0) == 0x80) ++length;
  const Character character = first_character(text.substr(text.size() - length));
  return character.length == length ? character : Character{0xFFFD, 1};
}

size_t count_utf8(std::string_view bytes) {
  return std::ranges::count_if(bytes, [](char byte) { return (byte & 0xC0) != 0x80; });
}

void append_utf8(std::string& text, char32_t code_point) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  const int followers = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xFF80 >> followers) | (code_point >> (6 * followers)));
  for (int index = followers - 1; index >= 0; --index) {
    text += static_cast<char>(0x80 | ((code_point >> (6 * index)) & 0x3F));
  }
}

std::string Utf8Stream::push(std::string_view bytes) {
  held_ += bytes;
  std::string text;
  std::string_view rest = held_;
  while (true) {
    const size_t valid = valid_utf8_prefix(rest);
    text += rest.substr(0, valid);
    rest.remove_prefix(valid);
    if (rest.empty()) break;
    const Sequence sequence = first_sequence(rest);
    if (sequence.state == Sequence::State::unfinished) break;
    text += replacement_character;
    rest.remove_prefix(sequence.length);
  }
  held_.erase(0, held_.size() - rest.size());
  return text;
}

std::string Utf8Stream::finish() {
  if (held_.empty()) return {};
  held_.clear();
  return std::string(replacement_character);
}

}  // namespace benthic
