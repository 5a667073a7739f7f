#pragma once

#include <optional>

#include "chat/prompt.h"
#include "images/sizing.h"
#include "text/jinja/marked_text.h"

// How images enter a prompt. A template is given a placeholder in each image's place in the text, which is what the
// models' own templates write for one. It then grows into a token for each square of the image.

namespace benthic {

bool has_image_tokens(const Tokenizer& tokenizer);

// The message's text, marked, with the placeholders.
jinja::MarkedText text_with_placeholders(const Message& message);

// Grows the placeholders among the prompt's tokens, and sets its inserts. Throws if the conversation has an image and
// there is no `sizing`.
void insert_images(const Conversation& conversation, const Tokenizer& tokenizer,
                   const std::optional<ImageSizing>& sizing, Prompt& prompt);

}  // namespace benthic
