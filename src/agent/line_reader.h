#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include "base/confined_folder.h"

namespace benthic {

// The lines of a text file of any size, in bounded memory.
class LineReader {
 public:
  static constexpr size_t kLongestLine = 1 << 20;  // the rest of a line is skipped

  // Throws if the file is not text. It reads UTF-16 and UTF-32 too, in files of moderate size.
  LineReader(ConfinedFile file, std::stop_token stop);

  // Without its ending. False at the end of the file. Throws once a stop is requested.
  bool next(std::string& line);
  // Of the latest line, from 1.
  int64_t number() const { return number_; }

 private:
  bool refill();

  ConfinedFile file_;
  std::stop_token stop_;
  std::string buffer_;
  size_t offset_ = 0;
  int64_t number_ = 0;
};

}  // namespace benthic
