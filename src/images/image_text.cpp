#include "images/image_text.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/error.h"

namespace benthic {
namespace {

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* room_in(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

// In the standard alphabet, and unpadded.
std::string digits_of(std::string_view text, std::string_view name) {
  text = text.substr(0, text.find_last_not_of("= \t\r\n") + 1);
  std::string digits;
  digits.reserve(text.size() + 3);
  for (const char& character : text) {
    if (character == ' ' || character == '\t' || character == '\r' || character == '\n') continue;
    const char digit = character == '-' ? '+' : character == '_' ? '/' : character;
    const auto byte = static_cast<unsigned char>(digit);
    if (digit != '+' && digit != '/' && (byte > 127 || std::isalnum(byte) == 0)) {
      fail(ErrorKind::malformed, "{} is not base64 at byte {}", name, &character - text.data());
    }
    digits += digit;
  }
  if (digits.size() % 4 == 1) fail(ErrorKind::malformed, "{} is base64 that has been cut short", name);
  return digits;
}

size_t bytes_in(const std::string& digits) { return digits.size() * 3 / 4; }

std::string decode(std::string digits) {
  const size_t size = bytes_in(digits);
  digits.resize((digits.size() + 3) / 4 * 4, 'A');
  std::string bytes(bytes_in(digits), '\0');
  EVP_DecodeBlock(room_in(bytes), bytes_of(digits), static_cast<int>(digits.size()));
  bytes.resize(size);
  return bytes;
}

}  // namespace

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(room_in(text), bytes_of(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::string from_base64(std::string_view text, std::string_view name) { return decode(digits_of(text, name)); }

Image image_from_base64(std::string_view text, std::string_view name) {
  std::string digits = digits_of(text, name);
  if (bytes_in(digits) > kMostImageBytes) {
    fail(ErrorKind::invalid_argument, "{} is above the limit of {} bytes for an image", name, kMostImageBytes);
  }
  return {decode(std::move(digits)), name};
}

std::string to_data_uri(const Image& image) {
  return fmt::format("data:{};base64,{}", image.media_type(), to_base64(image.file()));
}

Image image_from_data_uri(std::string_view uri, std::string_view name) {
  const size_t comma = uri.find(',');
  if (!uri.starts_with("data:") || comma == std::string_view::npos || !uri.substr(0, comma).ends_with(";base64")) {
    fail(ErrorKind::invalid_argument, "{} must be a data URI, as in data:image/png;base64,iVBOR...", name);
  }
  return image_from_base64(uri.substr(comma + 1), name);
}

}  // namespace benthic
