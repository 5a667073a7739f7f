#pragma once

#include <string_view>

#include "images/pixels.h"

// The file formats behind Image. For a damaged file they throw an Error that holds only the cause.

namespace benthic {

struct ImageHeader {
  PixelSize size;       // as stored
  int orientation = 1;  // EXIF's
};

struct ImageCodec {
  const char* name;
  const char* media_type;
  bool (*recognizes)(std::string_view file);
  // Allocates nothing that grows with the pixels.
  ImageHeader (*read_header)(std::string_view file);
  // As stored, with transparent parts white. Of an animation, the first frame.
  Pixels (*decode)(std::string_view file);
};

extern const ImageCodec kJpeg;
extern const ImageCodec kPng;
extern const ImageCodec kWebp;

// `exif` is a TIFF structure, with or without JPEG's "Exif" prefix. 1 if it gives no valid orientation.
int exif_orientation(std::string_view exif);

}  // namespace benthic
