#include "base/local_time.h"

#include <locale.h>

namespace benthic {

std::string format_local_time(const std::string& pattern, std::time_t time) {
  // A prompt must not depend on the locale that the host program has chosen.
  static const locale_t english = newlocale(LC_ALL_MASK, "C", nullptr);
  std::tm parts{};
  localtime_r(&time, &parts);
  char text[256];
  return {text, strftime_l(text, sizeof(text), pattern.c_str(), &parts, english)};
}

}  // namespace benthic
