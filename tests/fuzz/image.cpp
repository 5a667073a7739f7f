// An image file. Libraries decode the pixels; the code around them and the reading of EXIF are ours.

#include "images/image.h"

#include <optional>

#include "fuzz/support/target.h"
#include "images/codecs.h"

namespace benthic::fuzz {
namespace {

// More pixels only take longer.
constexpr size_t kMostPixels = 1 << 14;

bool is_large(std::string_view file) {
  size_t pixels = 0;
  for (const ImageCodec* codec : {&kJpeg, &kPng, &kWebp}) {
    if (codec->recognizes(file)) succeeds([&] { pixels = codec->read_header(file).size.area(); });
  }
  return pixels > kMostPixels && pixels <= kMostImagePixels;
}

}  // namespace

void try_input(std::string_view input) {
  const int orientation = exif_orientation(input);
  require(orientation >= 1 && orientation <= 8, "an orientation is one of EXIF's eight");
  std::optional<Image> image;
  if (is_large(input) || !succeeds([&] { image.emplace(std::string(input), "the image"); })) return;
  for (const PixelSize size : {image->size(), PixelSize{32, 16}}) {
    const Pixels pixels = image->decode(size);
    require(pixels.size == size && pixels.rgb.size() == 3 * size.area(), "an accepted image decodes at any size");
  }
}

}  // namespace benthic::fuzz
