#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>

namespace benthic {

class Tokenizer;

struct ResultLimits {
  size_t bytes = 0;
  size_t tokens = std::numeric_limits<size_t>::max();  // this result's share of what is left of the context
};

struct ResultText {
  std::string text;
  bool is_error = false;
};

// What the model reads for a tool's output, which may be any bytes. One that is over a limit becomes an error that says
// what to do, and shows how the output begins.
ResultText result_text(std::string_view output, bool is_error, const ResultLimits& limits, const Tokenizer& tokenizer);

// The longest start of valid UTF-8 text that has at most so many bytes.
std::string_view start_of(std::string_view text, size_t bytes);

}  // namespace benthic
