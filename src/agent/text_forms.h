#pragma once

#include <string>
#include <string_view>

// Other spellings of the same text.
namespace benthic {

// In lower case, in any script. Every character stays at its byte, so the few whose length would change are left alone.
std::string lower_case_in_place(std::string_view text);

// With accents as characters of their own (NFD), as in the names of files that come from macOS.
std::string decomposed(const std::string& text);

}  // namespace benthic
