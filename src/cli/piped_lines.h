#pragma once

#include <optional>
#include <sstream>
#include <string>

namespace benthic {

// The lines of the standard input as UTF-8, each as soon as it has come.
class PipedLines {
 public:
  // Without its ending. Nothing at the end of the input.
  std::optional<std::string> next();

 private:
  // UTF-16 cannot be cut at a byte, so all of it is decoded at once.
  std::optional<std::istringstream> decoded_;
};

}  // namespace benthic
