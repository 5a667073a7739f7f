#include "images/image.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "images/codecs.h"
#include "images/kept_pixels.h"

namespace benthic {
namespace {

constexpr size_t kMostRemembered = 1 << 14;

const ImageCodec* codec_of(std::string_view file) {
  for (const ImageCodec* codec : {&kJpeg, &kPng, &kWebp}) {
    if (codec->recognizes(file)) return codec;
  }
  return nullptr;
}

Hash digest_of(std::string_view file) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> bytes{};
  SHA256(reinterpret_cast<const unsigned char*>(file.data()), file.size(), bytes.data());
  std::array<uint64_t, 2> halves{};
  std::memcpy(halves.data(), bytes.data(), sizeof halves);
  return {halves[0], halves[1]};
}

void check_byte_count(uint64_t bytes, std::string_view name) {
  if (bytes <= kMostImageBytes) return;
  fail(ErrorKind::invalid_argument, "{} takes {}, and the limit for an image is {}; compress it or scale it down", name,
       format_bytes(bytes), format_bytes(kMostImageBytes));
}

void check_size(PixelSize size, std::string_view name) {
  const auto [shorter, longer] = std::minmax(size.width, size.height);
  if (size.area() > kMostImagePixels) {
    fail(ErrorKind::invalid_argument, "{} has {} x {} pixels, and the limit is {} in all; scale it down", name,
         size.width, size.height, kMostImagePixels);
  }
  if (shorter < 1 || longer > int64_t{shorter} * kMostAspectRatio) {
    fail(ErrorKind::invalid_argument, "{} has {} x {} pixels, and a side may be at most {} times the other; crop it",
         name, size.width, size.height, kMostAspectRatio);
  }
}

// A client sends every image of a conversation again with each turn, so the files that have passed are remembered.
// One is decoded at a time, which bounds the memory that a crowd of requests can take. A new image is about to be
// encoded, so its pixels are kept.
KeptPixels check_pixels(const ImageCodec& codec, std::string_view file, Hash digest) {
  static std::mutex decoding;
  static std::mutex remembering;
  static std::set<Hash> sound;
  const auto is_sound = [&] {
    const std::lock_guard lock(remembering);
    return sound.contains(digest);
  };
  if (is_sound()) return {};
  const std::lock_guard turn(decoding);
  if (is_sound()) return {};
  KeptPixels pixels(codec.decode(file));
  const std::lock_guard lock(remembering);
  if (sound.size() == kMostRemembered) sound.clear();
  sound.insert(digest);
  return pixels;
}

}  // namespace

struct Image::Contents {
  std::string file;
  const ImageCodec* codec;
  ImageHeader header;
  Hash digest;
  KeptPixels checked;
};

Image::Image(std::string file, std::string_view name) {
  check_byte_count(file.size(), name);
  const ImageCodec* codec = codec_of(file);
  if (codec == nullptr) fail(ErrorKind::unsupported, "{} is not a JPEG, PNG or WebP image; convert it to one", name);
  try {
    const ImageHeader header = codec->read_header(file);
    check_size(header.size, name);
    const Hash digest = digest_of(file);
    KeptPixels checked = check_pixels(*codec, file, digest);
    contents_ = std::make_shared<const Contents>(Contents{std::move(file), codec, header, digest, std::move(checked)});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::malformed) throw;
    fail(ErrorKind::malformed, "{} is a damaged {} image ({}); save it again", name, codec->name, error.what());
  }
}

Image Image::open(const std::filesystem::path& path) {
  std::error_code is_not_regular;
  const uint64_t bytes = std::filesystem::file_size(path, is_not_regular);
  if (!is_not_regular) check_byte_count(bytes, path.string());
  return {read_file(path), path.string()};
}

bool Image::is_image(std::string_view front) { return codec_of(front) != nullptr; }

std::string_view Image::file() const { return contents_->file; }
const char* Image::media_type() const { return contents_->codec->media_type; }
Hash Image::digest() const { return contents_->digest; }
PixelSize Image::size() const { return upright_size(contents_->header.size, contents_->header.orientation); }

Pixels Image::decode(PixelSize size) const {
  std::optional<Pixels> checked = contents_->checked.take();
  Pixels stored = checked ? std::move(*checked) : contents_->codec->decode(contents_->file);
  return resized(upright(std::move(stored), contents_->header.orientation), size);
}

}  // namespace benthic
