#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/hash.h"
#include "images/pixels.h"

namespace benthic {

inline constexpr size_t kMostImagePixels = size_t{1} << 26;
inline constexpr size_t kMostImageBytes = size_t{64} << 20;
// Of the longer side to the shorter one.
inline constexpr int kMostAspectRatio = 200;

// A sound JPEG, PNG or WebP file, in memory. Copies share it. Any thread may use it.
class Image {
 public:
  // Throws an Error that starts with `name` if the file is damaged, of another format or beyond a limit. Only a file
  // that this process has not met lately is decoded to find that out.
  Image(std::string file, std::string_view name);
  static Image open(const std::filesystem::path& path);
  // Whether a file that starts with these bytes, 12 or more, claims one of the formats.
  static bool is_image(std::string_view front);

  std::string_view file() const;
  const char* media_type() const;
  // The first half of the file's SHA-256.
  Hash digest() const;
  // When upright.
  PixelSize size() const;
  // Upright, with transparent parts white.
  Pixels decode(PixelSize size) const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace benthic
