#pragma once

#include <string>
#include <string_view>

// For names, headers and addresses. No locale changes the results, and bytes beyond ASCII stay as they are.

namespace benthic {

inline std::string lower_case(std::string_view text) {
  std::string changed(text);
  for (char& letter : changed) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return changed;
}

inline std::string upper_case(std::string_view text) {
  std::string changed(text);
  for (char& letter : changed) {
    if (letter >= 'a' && letter <= 'z') letter -= 'a' - 'A';
  }
  return changed;
}

}  // namespace benthic
