#pragma once

#include <string>
#include <string_view>

namespace benthic {

// Reads a part of a URL. A percent sign that no two hexadecimal digits follow stays as it is.
std::string percent_decoded(std::string_view text);

}  // namespace benthic
