#pragma once

#include <string>
#include <string_view>

#include "images/image.h"

// Images as JSON carries them.
namespace benthic {

std::string to_base64(std::string_view bytes);

// Either alphabet is read, with or without padding and line breaks. Errors start with `name`, as Image's do.
std::string from_base64(std::string_view text, std::string_view name);
Image image_from_base64(std::string_view text, std::string_view name);

// "data:image/png;base64,...". On reading, the bytes decide the format, whatever type the URI claims.
std::string to_data_uri(const Image& image);
Image image_from_data_uri(std::string_view uri, std::string_view name);

}  // namespace benthic
