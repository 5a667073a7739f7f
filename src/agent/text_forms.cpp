#include "agent/text_forms.h"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>

#include "text/utf8.h"

namespace benthic {

std::string lower_case_in_place(std::string_view text) {
  std::string lowered(text);
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] >= 'A' && text[at] <= 'Z') lowered[at] += 'a' - 'A';
    if ((text[at] & 0xC0) != 0xC0) continue;
    const auto [code_point, length] = first_character(text.substr(at));
    std::string lower;
    append_utf8(lower, static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(code_point))));
    if (lower.size() == length) lowered.replace(at, length, lower);
  }
  return lowered;
}

std::string decomposed(const std::string& text) {
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> result(
      utf8proc_NFD(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), &std::free);
  return result ? reinterpret_cast<const char*>(result.get()) : text;
}

}  // namespace benthic
