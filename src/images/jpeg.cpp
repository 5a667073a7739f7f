// jpeglib.h needs FILE.
#include <cstdio>
//
#include <jerror.h>
#include <jpeglib.h>

#include <array>

#include "base/error.h"
#include "images/codecs.h"

namespace benthic {
namespace {

// Each scan of a progressive file is a pass over all its pixels. Real files have about ten.
constexpr int kMostScans = 100;

// The exception passes through libjpeg's frames, which hold nothing that jpeg_destroy does not free.
[[noreturn]] void on_error(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  fail(ErrorKind::malformed, "{}", message.data());
}

// libjpeg only warns when pixels are lost, and makes them grey.
void on_message(j_common_ptr state, int level) {
  const int code = state->err->msg_code;
  const bool loses_pixels =
      code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC;
  if (level < 0 && loses_pixels) on_error(state);
}

void on_progress(j_common_ptr state) {
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number <= kMostScans) return;
  fail(ErrorKind::malformed, "it has more than {} scans", kMostScans);
}

class Reader {
 public:
  Reader() {
    state_.err = jpeg_std_error(&errors_);
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    jpeg_create_decompress(&state_);
    state_.progress = &progress_;
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { jpeg_destroy_decompress(&state_); }

  ImageHeader read_header(std::string_view file) {
    jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&state_, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&state_, TRUE);
    ImageHeader header{{static_cast<int>(state_.image_width), static_cast<int>(state_.image_height)}};
    for (jpeg_saved_marker_ptr marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with("Exif") && header.orientation == 1) header.orientation = exif_orientation(data);
    }
    return header;
  }

  Pixels decode(std::string_view file) {
    Pixels pixels{read_header(file).size};
    pixels.rgb.reserve(pixels.size.area() * 3);
    const bool has_inks = state_.num_components == 4;
    state_.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(&state_);
    std::vector<uint8_t> row(static_cast<size_t>(pixels.size.width) * state_.output_components);
    while (state_.output_scanline < state_.output_height) {
      uint8_t* start = row.data();
      jpeg_read_scanlines(&state_, &start, 1);
      if (!has_inks) pixels.rgb.insert(pixels.rgb.end(), row.begin(), row.end());
      // Inks are stored inverted, so each value is the light that its ink lets through.
      for (size_t at = 0; has_inks && at < row.size(); at += 4) {
        for (size_t ink = 0; ink < 3; ++ink) pixels.rgb.push_back((row[at + ink] * row[at + 3] + 127) / 255);
      }
    }
    return pixels;
  }

 private:
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{on_progress};
  jpeg_decompress_struct state_{};
};

}  // namespace

const ImageCodec kJpeg{
    .name = "JPEG",
    .media_type = "image/jpeg",
    .recognizes = [](std::string_view file) { return file.starts_with("\xff\xd8\xff"); },
    .read_header = [](std::string_view file) { return Reader().read_header(file); },
    .decode = [](std::string_view file) { return Reader().decode(file); },
};

}  // namespace benthic
