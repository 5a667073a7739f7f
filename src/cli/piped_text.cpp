#include "cli/piped_text.h"

#include "base/console.h"
#include "base/log.h"
#include "text/text_file.h"

namespace benthic {
namespace {

constexpr int kPatienceMilliseconds = 3000;

}  // namespace

std::string read_piped_text(bool is_optional, const char* remedy) {
  if (!input_is_terminal() && !input_is_ready(kPatienceMilliseconds)) {
    // The second look is for a producer that has ended in the meantime.
    if (is_optional && !input_has_producer() && !input_is_ready(0)) {
      notice("nothing came on the standard input, so it is left out; {}, and </dev/null skips it", remedy);
      return "";
    }
    notice("waiting for text on the standard input; if none is coming, run with </dev/null");
  }
  return decode_text_file(read_input(), "the standard input");
}

void append_paragraph(std::string& text, const std::string& part) {
  while (!text.empty() && !part.empty() && !text.ends_with("\n\n")) text += '\n';
  text += part;
}

}  // namespace benthic
