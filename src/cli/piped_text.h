#pragma once

#include <string>

namespace benthic {

// All of the standard input, as UTF-8. `remedy` says how to make the command wait for it.
// A program that starts benthic often leaves its input open and never writes. Optional text is not awaited from it.
std::string read_piped_text(bool is_optional, const char* remedy = "-f - waits for it");

// Joins what a command was given in several ways, with a blank line between two parts.
void append_paragraph(std::string& text, const std::string& part);

}  // namespace benthic
