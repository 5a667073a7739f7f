#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chat/message.h"

namespace benthic {

// Text with images in it: a task, or what a tool gives. Plain text converts to one.
struct MixedText {
  MixedText() = default;
  MixedText(std::string plain) : text(std::move(plain)) {}
  MixedText(const char* plain) : text(plain) {}
  MixedText(std::string around, std::vector<PlacedImage> placed) : text(std::move(around)), images(std::move(placed)) {}

  bool empty() const { return text.empty() && images.empty(); }
  // After the text so far.
  void add_image(Image image) { images.push_back({text.size(), std::move(image)}); }
  // Gives out the parts in order. No text is empty.
  void for_each_part(const std::function<void(std::string_view)>& on_text,
                     const std::function<void(const Image&)>& on_image) const {
    size_t done = 0;
    for (const auto& [offset, image] : images) {
      if (offset > done) on_text(std::string_view(text).substr(done, offset - done));
      on_image(image);
      done = offset;
    }
    if (done < text.size()) on_text(std::string_view(text).substr(done));
  }

  std::string text;
  std::vector<PlacedImage> images;  // in order
};

}  // namespace benthic
