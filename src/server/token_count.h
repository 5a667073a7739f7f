#pragma once

#include <cstddef>

#include "text/jinja/marked_text.h"
#include "text/tokenizer.h"

namespace benthic {

// Counts a rendered prompt's tokens a slice at a time, so that its memory does not grow with the text. The count is
// exact unless a word, or a run of one character, of hundreds of bytes lies across a cut; then it may be off by a token
// for each 64 KiB.
size_t count_tokens_in_slices(const Tokenizer& tokenizer, const jinja::MarkedText& text);

}  // namespace benthic
