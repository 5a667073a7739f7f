#pragma once

#include <string_view>

#include "chat/message.h"

namespace benthic {

// Adds the text and images of `part`. The separator goes only between two texts, because a model is trained with
// nothing around an image.
inline void append_part(Message& message, const Message& part, std::string_view separator) {
  const size_t end = message.text.size();
  const bool ends_with_text = end > (message.images.empty() ? 0 : message.images.back().offset);
  const bool starts_with_text = (part.images.empty() ? part.text.size() : part.images.front().offset) > 0;
  if (ends_with_text && starts_with_text) message.text += separator;
  for (const auto& [offset, image] : part.images) message.images.push_back({message.text.size() + offset, image});
  message.text += part.text;
}

}  // namespace benthic
