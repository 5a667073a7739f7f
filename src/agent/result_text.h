#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>

#include "agent/mixed_text.h"

namespace benthic {

class ChatFormat;
class Tokenizer;

struct ResultLimits {
  size_t bytes = 0;
  size_t tokens = std::numeric_limits<size_t>::max();  // this result's share of what is left of the context
};

struct ShownResult {
  MixedText content;
  bool is_error = false;
};

// Turns a tool's output, whose text may be any bytes, into what the model reads.
class ResultShaper {
 public:
  // The tokenizer and the format must outlive it.
  ResultShaper(const Tokenizer& tokenizer, const ChatFormat& format, ResultLimits limits)
      : tokenizer_(tokenizer), format_(format), limits_(limits) {}

  // An output that is over a limit becomes an error that says what to do, and shows how it begins. An image counts by
  // its tokens, not its bytes. For a model that does not see, a note takes its place.
  ShownResult shape(const MixedText& output, bool is_error) const;

 private:
  MixedText readable(const MixedText& output, bool is_error) const;
  size_t image_tokens(const MixedText& content) const;

  const Tokenizer& tokenizer_;
  const ChatFormat& format_;
  ResultLimits limits_;
};

// Such as "an image of 640 x 480 pixels".
std::string describe(const Image& image);

// The longest start of valid UTF-8 text that has at most so many bytes.
std::string_view start_of(std::string_view text, size_t bytes);

}  // namespace benthic
