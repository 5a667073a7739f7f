#pragma once

#include <span>
#include <string>
#include <vector>

namespace benthic {

// What can stand at the cursor of a command line.
struct Candidates {
  struct Word {
    std::string text;  // the whole word, with what has been typed of it
    std::string help;
  };

  std::vector<Word> words;
  bool files = false;  // whether the name of a file can too
};

// `typed` has the arguments before the cursor, and last the one under it, which may be empty.
Candidates find_candidates(std::span<const std::string> typed);

}  // namespace benthic
