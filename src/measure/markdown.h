#pragma once

#include <span>
#include <string>
#include <string_view>

namespace benthic {

struct MarkdownCell {
  std::string heading;
  int width = 0;  // in characters; negative aligns to the left
  std::string text;
};

// The two lines that start a table of such rows.
std::string markdown_header(std::span<const MarkdownCell> cells);
// The text goes in as it is; see escape_markdown.
std::string markdown_row(std::span<const MarkdownCell> cells);

// Text that stays on one line, in one cell, and is neither markup nor a command to a terminal.
std::string escape_markdown(std::string_view text);

}  // namespace benthic
