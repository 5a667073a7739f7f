#pragma once

#include <concepts>
#include <cstdio>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "benthic/cpp/error.h"

namespace benthic::inline v1 {

// The bytes of a JPEG, PNG or WebP file. They are checked where they are used.
struct Image {
  static Image open(const std::string& path) {
    const auto close = [](std::FILE* open_file) { std::fclose(open_file); };
    const std::unique_ptr<std::FILE, decltype(close)> source(std::fopen(detail::terminated(path), "rb"), close);
    if (!source) throw Error(BENTHIC_NOT_FOUND, "cannot open " + path);
    Image image;
    std::vector<char> block(1 << 16);
    while (const size_t size = std::fread(block.data(), 1, block.size(), source.get()))
      image.file.append(block.data(), size);
    if (std::ferror(source.get()) != 0) throw Error(BENTHIC_IO, "cannot read " + path);
    return image;
  }

  std::string file;
};

// Text and images in any order, as in {Image::open("a.png"), "What is it?"}. A text or an image converts to one.
class Content {
 public:
  Content() = default;
  template <std::convertible_to<std::string_view> Text>
  Content(const Text& text) : parts_{{BENTHIC_PART_TEXT, std::string(std::string_view(text))}} {}
  Content(Image image) { parts_.emplace_back(BENTHIC_PART_IMAGE, std::move(image.file)); }
  Content(std::initializer_list<Content> pieces) {
    for (const Content& piece : pieces) add(piece);
  }

  Content& add(Content more) {
    for (auto& part : more.parts_) parts_.push_back(std::move(part));
    return *this;
  }

  // They point into this object.
  std::vector<benthic_part> parts() const {
    std::vector<benthic_part> views;
    for (const auto& [type, bytes] : parts_) views.push_back({type, bytes.data(), bytes.size()});
    return views;
  }

 private:
  std::vector<std::pair<int32_t, std::string>> parts_;
};

}  // namespace benthic::inline v1
