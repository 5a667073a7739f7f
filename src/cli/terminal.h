#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace benthic {

// Whether `stream` is a terminal that can redraw a line.
bool is_terminal(std::FILE* stream);
int terminal_columns(std::FILE* stream);

// `text` with its control characters written as escapes, so that it stays on one line and cannot steer a terminal.
std::string one_line(std::string_view text);
// The same, but line breaks and tabs stay.
std::string harmless(std::string_view text);

}  // namespace benthic
