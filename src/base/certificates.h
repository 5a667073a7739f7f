#pragma once

#include <optional>
#include <string>

namespace benthic {

// The file of trusted certificates to use in place of `built_in`, which is libcurl's default and may be null: the one
// that the environment names, or else this system's own if libcurl was built for another.
std::optional<std::string> certificate_file(const char* built_in);

}  // namespace benthic
