#include "cli/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/system.h"

namespace benthic {

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0 && environment("TERM") != "dumb"; }

int terminal_columns(std::FILE* stream) {
  winsize size{};
  return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string one_line(std::string_view text) {
  std::string out;
  for (size_t index = 0; index < text.size(); ++index) {
    const char character = text[index];
    const auto byte = static_cast<unsigned char>(character);
    if (character == '\n') {
      out += "\\n";
    } else if (byte < 0x20 || byte == 0x7f) {
      out += fmt::format("\\x{:02x}", byte);
    } else if (byte == 0xc2 && index + 1 < text.size() && (text[index + 1] & 0xe0) == 0x80) {
      // U+0080 to U+009F, some of which begin an escape sequence on their own.
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++index]));
    } else {
      out += character;
    }
  }
  return out;
}

std::string harmless(std::string_view text) {
  std::string shown;
  for (size_t layout = 0; (layout = text.find_first_of("\n\t")) != text.npos; text.remove_prefix(layout + 1)) {
    shown += one_line(text.substr(0, layout)) + text[layout];
  }
  return shown + one_line(text);
}

}  // namespace benthic
