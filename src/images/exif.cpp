#include "images/codecs.h"

namespace benthic {

int exif_orientation(std::string_view exif) {
  using namespace std::string_view_literals;
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr uint32_t kLongType = 4;
  constexpr size_t kEntryBytes = 12;
  if (exif.starts_with("Exif\0\0"sv)) exif.remove_prefix(6);
  const bool is_big_endian = exif.starts_with("MM");
  if (!is_big_endian && !exif.starts_with("II")) return 1;

  // 0 beyond the end.
  const auto number = [&](size_t offset, size_t bytes) {
    uint32_t value = 0;
    for (size_t index = 0; index < bytes && offset + bytes <= exif.size(); ++index) {
      value = value << 8 | static_cast<uint8_t>(exif[offset + (is_big_endian ? index : bytes - 1 - index)]);
    }
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t index = 0; index < number(directory, 2); ++index) {
    const size_t entry = directory + 2 + index * kEntryBytes;
    if (number(entry, 2) != kOrientationTag) continue;
    const uint32_t value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace benthic
