#include "agent/result_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "chat/chat_format.h"
#include "text/utf8.h"

namespace benthic {

ShownResult ResultShaper::shape(const MixedText& output, bool is_error) const {
  const auto refusal = [&](const std::string& limit) {
    const std::string text = repair_utf8(std::string_view(output.text).substr(0, limits_.bytes));
    return ShownResult{fmt::format("Error: the {} has {} bytes, more than {}. Ask for less at a time. It begins:\n{}",
                                   is_error ? "tool failed, and its message" : "result", output.text.size(), limit,
                                   start_of(text, std::min(limits_.bytes, limits_.tokens) / 2)),
                       true};
  };
  if (output.text.size() > limits_.bytes) return refusal(fmt::format("the limit of {}", limits_.bytes));

  MixedText content = readable(output, is_error);
  const size_t for_images = image_tokens(content);
  if (for_images > limits_.tokens) {
    return {fmt::format("Error: the result's images take {} tokens, and the context has room for {}. Ask for fewer or "
                        "smaller ones, or go on without them.",
                        for_images, limits_.tokens),
            true};
  }
  // A token has at least a byte, so most results need not be tokenised.
  const size_t room = limits_.tokens - for_images;
  if (content.text.size() > room && tokenizer_.encode(content.text).size() > room) return refusal("fit in the context");
  return {std::move(content), is_error};
}

MixedText ResultShaper::readable(const MixedText& output, bool is_error) const {
  MixedText content(is_error ? "Error: " : "");
  const auto add_image = [&](const Image& image) {
    if (format_.takes_images()) return content.add_image(image);
    content.text += fmt::format("[Here is {}, which you cannot see: you read only text]", describe(image));
  };
  output.for_each_part([&](std::string_view text) { content.text += repair_utf8(text); }, add_image);
  return content;
}

size_t ResultShaper::image_tokens(const MixedText& content) const {
  if (content.images.empty()) return 0;
  Conversation alone{{Message()}};
  for (const PlacedImage& placed : content.images) alone.messages[0].add_image(placed.image);
  size_t tokens = 0;
  // A token opens each, and another closes it.
  for (const auto& [start, insert] : format_.render(alone).inserts) tokens += insert.tokens + 2;
  return tokens;
}

std::string describe(const Image& image) {
  return fmt::format("an image of {} x {} pixels", image.size().width, image.size().height);
}

std::string_view start_of(std::string_view text, size_t bytes) {
  return text.substr(0, valid_utf8_prefix(text.substr(0, bytes)));
}

}  // namespace benthic
