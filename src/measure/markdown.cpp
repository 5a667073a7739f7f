#include "measure/markdown.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "text/utf8.h"

namespace benthic {
namespace {

int width_of(const MarkdownCell& cell) { return std::max(std::abs(cell.width), static_cast<int>(cell.heading.size())); }

std::string padded(const MarkdownCell& cell, std::string_view text) {
  if (cell.width < 0) return fmt::format(" {:<{}} |", text, width_of(cell));
  return fmt::format(" {:>{}} |", text, width_of(cell));
}

}  // namespace

std::string markdown_header(std::span<const MarkdownCell> cells) {
  std::string headings = "|";
  std::string rule = "|";
  for (const MarkdownCell& cell : cells) {
    headings += padded(cell, cell.heading);
    rule += padded(cell, std::string(width_of(cell) - 1, '-') + (cell.width < 0 ? '-' : ':'));
  }
  return fmt::format("{}\n{}\n", headings, rule);
}

std::string markdown_row(std::span<const MarkdownCell> cells) {
  std::string row = "|";
  for (const MarkdownCell& cell : cells) row += padded(cell, cell.text);
  return row + '\n';
}

std::string escape_markdown(std::string_view text) {
  constexpr std::string_view kMarkup = "\\|`*<[&~";
  std::string escaped;
  for (const char letter : repair_utf8(text)) {
    if (kMarkup.find(letter) != std::string_view::npos) escaped += '\\';
    const bool is_control = static_cast<unsigned char>(letter) < ' ' || letter == '\x7f';
    escaped += is_control ? ' ' : letter;
  }
  return escaped;
}

}  // namespace benthic
