#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace benthic {

// The contents of a text file or pipe as UTF-8, with no byte order mark and with CRLF turned into LF. It reads UTF-8,
// and UTF-16 and UTF-32 in either byte order. Anything else is an error that gives `name` and the place.
std::string decode_text_file(std::string_view bytes, std::string_view name);

// Whether text that starts with these bytes is in UTF-16 or UTF-32, and so cannot be cut into lines before decoding.
bool is_wide_text(std::string_view start);

std::string read_text_file(const std::filesystem::path& path);

}  // namespace benthic
