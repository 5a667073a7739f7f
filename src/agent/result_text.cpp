#include "agent/result_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "text/tokenizer.h"
#include "text/utf8.h"

namespace benthic {

ResultText result_text(std::string_view output, bool is_error, const ResultLimits& limits, const Tokenizer& tokenizer) {
  const std::string text = repair_utf8(output.substr(0, limits.bytes));
  const bool is_too_long = output.size() > limits.bytes;
  // A token has at least a byte, so most results need not be tokenised.
  const bool overflows = !is_too_long && text.size() > limits.tokens && tokenizer.encode(text).size() > limits.tokens;
  if (!is_too_long && !overflows) return {is_error ? "Error: " + text : text, is_error};

  const std::string_view start = start_of(text, std::min(limits.bytes, limits.tokens) / 2);
  const std::string limit = is_too_long ? fmt::format("the limit of {}", limits.bytes) : "fit in the context";
  return {fmt::format("Error: the {} has {} bytes, more than {}. Ask for less at a time. It begins:\n{}",
                      is_error ? "tool failed, and its message" : "result", output.size(), limit, start),
          true};
}

std::string_view start_of(std::string_view text, size_t bytes) {
  return text.substr(0, valid_utf8_prefix(text.substr(0, bytes)));
}

}  // namespace benthic
