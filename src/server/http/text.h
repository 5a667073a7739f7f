#pragma once

#include <string>
#include <string_view>

// The small pieces of HTTP's syntax.
namespace benthic {

std::string_view trim_blanks(std::string_view text);
// The start of the text, with a question mark for each byte that is not visible ASCII: fit for a header or the log.
std::string printable(std::string_view text, size_t most_bytes);

}  // namespace benthic
