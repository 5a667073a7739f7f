#include <spng.h>

#include <memory>
#include <new>

#include "base/error.h"
#include "images/codecs.h"

namespace benthic {
namespace {

// For text, colour profiles and the like, which may be compressed.
constexpr size_t kMostChunkBytes = size_t{64} << 20;

using Context = std::unique_ptr<spng_ctx, void (*)(spng_ctx*)>;

void check(int status) {
  if (status != SPNG_OK) fail(ErrorKind::malformed, "{}", spng_strerror(status));
}

Context open(std::string_view file) {
  Context context(spng_ctx_new(0), spng_ctx_free);
  if (!context) throw std::bad_alloc();
  check(spng_set_chunk_limits(context.get(), kMostChunkBytes, kMostChunkBytes));
  check(spng_set_png_buffer(context.get(), file.data(), file.size()));
  return context;
}

PixelSize size_of(const Context& context) {
  spng_ihdr header{};
  check(spng_get_ihdr(context.get(), &header));
  return {static_cast<int>(header.width), static_cast<int>(header.height)};
}

ImageHeader read_header(std::string_view file) {
  const Context context = open(file);
  ImageHeader header{size_of(context)};
  if (spng_exif exif{}; spng_get_exif(context.get(), &exif) == SPNG_OK) {
    header.orientation = exif_orientation({exif.data, exif.length});
  }
  return header;
}

Pixels decode(std::string_view file) {
  const Context context = open(file);
  const PixelSize size = size_of(context);
  std::vector<uint8_t> rgba(size.area() * 4);
  check(spng_decode_image(context.get(), rgba.data(), rgba.size(), SPNG_FMT_RGBA8, SPNG_DECODE_TRNS));
  return over_white(size, rgba);
}

}  // namespace

const ImageCodec kPng{
    .name = "PNG",
    .media_type = "image/png",
    .recognizes = [](std::string_view file) { return file.starts_with("\x89PNG\r\n\x1a\n"); },
    .read_header = read_header,
    .decode = decode,
};

}  // namespace benthic
