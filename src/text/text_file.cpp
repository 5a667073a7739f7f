#include "text/text_file.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "text/utf8.h"

namespace benthic {
namespace {

using namespace std::string_view_literals;

struct WideEncoding {
  size_t unit_bytes;
  bool big_endian;
};

// Cyrillic, Greek and Arabic in UTF-16 are valid UTF-8, but with such a byte in every letter.
bool has_control_bytes(std::string_view bytes) {
  return std::ranges::any_of(bytes, [](char byte) { return byte >= 1 && byte <= 6; });
}

std::optional<WideEncoding> detect_wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE\0\0"sv)) return WideEncoding{4, false};
  if (bytes.starts_with("\0\0\xFE\xFF"sv)) return WideEncoding{4, true};
  if (bytes.starts_with("\xFF\xFE")) return WideEncoding{2, false};
  if (bytes.starts_with("\xFE\xFF")) return WideEncoding{2, true};

  // With no mark, UTF-16 shows in the high bytes of its spaces, line ends and Latin letters, which are zero. What
  // could also be UTF-8 with a few zeros in it needs stronger evidence.
  if (bytes.size() % 2 != 0) return std::nullopt;
  size_t zeros[2] = {};
  for (size_t index = 0; index < bytes.size(); ++index) zeros[index % 2] += bytes[index] == '\0';
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  const size_t units = bytes.size() / 2;
  if (more * 16 <= units || fewer * 8 > more) return std::nullopt;
  if (more * 2 <= units && is_valid_utf8(bytes) && !has_control_bytes(bytes)) return std::nullopt;
  return WideEncoding{2, zeros[0] > zeros[1]};
}

std::string decode_wide(std::string_view bytes, WideEncoding encoding, std::string_view name) {
  size_t position = 0;
  const auto refuse = [&](size_t at) {
    fail(ErrorKind::malformed, "{} is not valid UTF-{} at byte {}; save it as UTF-8", name, encoding.unit_bytes * 8,
         at);
  };
  const auto next_unit = [&] {
    if (bytes.size() - position < encoding.unit_bytes) refuse(position);
    char32_t unit = 0;
    for (size_t index = 0; index < encoding.unit_bytes; ++index) {
      const size_t place = encoding.big_endian ? encoding.unit_bytes - 1 - index : index;
      unit |= char32_t{static_cast<uint8_t>(bytes[position++])} << (8 * place);
    }
    return unit;
  };

  std::string text;
  while (position < bytes.size()) {
    const size_t start = position;
    char32_t code_point = next_unit();
    if (encoding.unit_bytes == 2 && code_point >= 0xD800 && code_point < 0xDC00) {
      const char32_t low = next_unit();
      if (low < 0xDC00 || low >= 0xE000) refuse(start);
      code_point = 0x10000 + ((code_point - 0xD800) << 10) + (low - 0xDC00);
    }
    if (code_point > 0x10FFFF || (code_point >= 0xD800 && code_point < 0xE000)) refuse(start);
    append_utf8(text, code_point);
  }
  return text;
}

void require_utf8(std::string_view bytes, std::string_view name) {
  const size_t valid = valid_utf8_prefix(bytes);
  if (valid == bytes.size()) return;
  fail(ErrorKind::malformed, "{} is not UTF-8 or UTF-16 text (byte 0x{:02X} on line {}); save it as UTF-8", name,
       static_cast<uint8_t>(bytes[valid]), 1 + std::ranges::count(bytes.substr(0, valid), '\n'));
}

}  // namespace

std::string decode_text_file(std::string_view bytes, std::string_view name) {
  std::string narrowed;
  if (const std::optional<WideEncoding> encoding = detect_wide_encoding(bytes)) {
    narrowed = decode_wide(bytes, *encoding, name);
    bytes = narrowed;
  }
  require_utf8(bytes, name);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);

  std::string text;
  text.reserve(bytes.size());
  for (size_t found = bytes.find("\r\n"); found != std::string_view::npos; found = bytes.find("\r\n")) {
    text += bytes.substr(0, found);
    bytes.remove_prefix(found + 1);
  }
  text += bytes;
  return text;
}

bool is_wide_text(std::string_view start) {
  return detect_wide_encoding(start.substr(0, start.size() / 2 * 2)).has_value();
}

std::string read_text_file(const std::filesystem::path& path) {
  return decode_text_file(read_file(path), path.string());
}

}  // namespace benthic
